// The scan in the C API.
#include <monitor/kernels/scan.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/api/scan.hpp"
#include "libmonitor/client/boundary.hpp"

struct monitor_scan_plan : monitor::kernels::ScanPlan {
  using ScanPlan::ScanPlan;
};

namespace {

using namespace monitor::client;
using namespace monitor::kernels;

static_assert(MONITOR_SCAN_BINS == kBins && MONITOR_NO_INDEX == kNoIndex);
static_assert(sizeof(monitor_tensor_scan::partial) == sizeof(Partial));

std::span<std::byte> output_of(void* data, std::size_t bytes) {
  return list_of(static_cast<std::byte*>(data), bytes, "the output");
}

std::span<const std::byte> output_of(const void* data, std::size_t bytes) {
  return list_of(static_cast<const std::byte*>(data), bytes, "the output");
}

TensorScan load(const monitor_tensor_scan* pointer, const char* name) {
  const monitor_tensor_scan& from = required(pointer, name);
  if (from.bin_count > kBins) refuse({name}, "it was not written by monitor_scan_read_tensor");
  TensorScan result{std::bit_cast<Partial>(from.partial)};
  if (from.has_histogram != 0) {
    std::transform(from.bins, from.bins + from.bin_count, result.bins.emplace(from.bin_count).begin(),
                   [](std::uint64_t packed) { return BinCount{packed}; });
  }
  return result;
}

TensorScan load_with_histogram(const monitor_tensor_scan* pointer) {
  TensorScan result = load(pointer, "the result");
  if (!result.bins) refuse({"the result"}, "it has no histogram, since the scan's output had no room for it");
  return result;
}

void store(const TensorScan& result, monitor_tensor_scan& to) {
  std::memcpy(to.partial, &result.partial, sizeof(to.partial));
  to.has_histogram = result.bins ? 1 : 0;
  to.bin_count = result.bins ? result.bins->size() : 0;
  if (result.bins) std::ranges::transform(*result.bins, to.bins, &BinCount::packed);
}

monitor_scan_figures c_figures(const Partial& partial, const Figures& figures) {
  return {.count = partial.count,
          .nan_count = partial.nan_count,
          .pos_inf_count = partial.pos_inf_count,
          .neg_inf_count = partial.neg_inf_count,
          .zero_count = partial.zero_count,
          .subnormal_count = partial.subnormal_count,
          .first_non_finite = figures.first_non_finite.value_or(kNoIndex),
          .argmin = figures.argmin.value_or(kNoIndex),
          .argmax = figures.argmax.value_or(kNoIndex),
          .abs_argmax = figures.abs_argmax.value_or(kNoIndex),
          .min = figures.min.value_or(NAN),
          .max = figures.max.value_or(NAN),
          .abs_max = figures.abs_max.value_or(NAN),
          .mean = figures.mean.value_or(NAN),
          .variance = figures.variance.value_or(NAN),
          .std = figures.std.value_or(NAN),
          .skewness = figures.skewness.value_or(NAN),
          .kurtosis = figures.kurtosis.value_or(NAN),
          .l1_norm = figures.l1_norm.value_or(NAN),
          .l2_norm = figures.l2_norm.value_or(NAN)};
}

}  // namespace

monitor_result monitor_scan_plan_create(const monitor_view* tensors, size_t count, monitor_device device,
                                        monitor_scan_plan** plan) {
  return guarded([&] {
    required(plan, "the place for the plan") = nullptr;
    *plan = new monitor_scan_plan(views_of(tensors, count), device_of(device, {"the device"}));
  });
}

monitor_result monitor_scan_plan_sizes(const monitor_scan_plan* plan, monitor_scan_sizes* sizes) {
  return guarded([&] {
    const ScanPlan& given = required(plan, "the plan");
    required(sizes, "the place for the sizes") = {given.scratch_bytes(), given.output_bytes(),
                                                  given.least_output_bytes()};
  });
}

void monitor_scan_plan_destroy(monitor_scan_plan* plan) { delete plan; }

monitor_result monitor_scan(monitor_scan_plan* plan, void* output, size_t output_bytes,
                            const monitor_context* context) {
  return guarded(
      [&] { required(plan, "the plan").scan(output_of(output, output_bytes), context_of(context)); });
}

monitor_result monitor_scan_prepare(monitor_scan_plan* plan, const monitor_context* context) {
  return guarded([&] { required(plan, "the plan").prepare(context_of(context)); });
}

monitor_result monitor_scan_prepared(monitor_scan_plan* plan, void* output, size_t output_bytes,
                                     const monitor_context* context) {
  return guarded([&] {
    required(plan, "the plan").scan_prepared(output_of(output, output_bytes), context_of(context));
  });
}

monitor_result monitor_scan_read_totals(const void* output, size_t output_bytes,
                                        monitor_scan_totals* totals) {
  return guarded([&] {
    const Totals found = read_totals(output_of(output, output_bytes));
    required(totals, "the place for the totals") = {found.non_finite_count, found.first_bad_tensor,
                                                    found.squares.norm()};
  });
}

monitor_result monitor_scan_read_tensor(const void* output, size_t output_bytes, size_t count, size_t tensor,
                                        monitor_tensor_scan* result) {
  return guarded([&] {
    store(read_tensor(output_of(output, output_bytes), count, tensor),
          required(result, "the place for the result"));
  });
}

monitor_result monitor_scan_place(monitor_tensor_scan* shard, int32_t rank, const int64_t* shape,
                                  const int64_t* offset, const int64_t* global_shape) {
  return guarded([&] {
    check_rank(rank, {"the shard"});
    const auto per_axis = [&](const int64_t* values, const char* name) {
      const auto list = list_of(values, rank, name);
      return std::vector(list.begin(), list.end());
    };
    const TensorScan placed = load(shard, "the shard")
                                  .placed({per_axis(shape, "the shape"), per_axis(offset, "the offset"),
                                           per_axis(global_shape, "global_shape")});
    store(placed, *shard);
  });
}

monitor_result monitor_scan_merge(monitor_tensor_scan* sum, const monitor_tensor_scan* part) {
  return guarded([&] {
    const TensorScan merged = merge(load(sum, "the sum"), load(part, "the part"));
    store(merged, *sum);
  });
}

monitor_result monitor_scan_get_figures(const monitor_tensor_scan* result, double scale,
                                        monitor_scan_figures* figures) {
  return guarded([&] {
    const TensorScan found = load(result, "the result");
    required(figures, "the place for the figures") = c_figures(found.partial, found.figures(scale));
  });
}

monitor_result monitor_scan_get_histogram(const monitor_tensor_scan* result, double scale,
                                          monitor_histogram* histogram) {
  return guarded([&] {
    const Histogram found = load_with_histogram(result).histogram(scale).value();
    required(histogram, "the place for the histogram").bin_count = found.counts.size();
    std::ranges::copy(found.edges, histogram->edges);
    std::ranges::copy(found.counts, histogram->counts);
  });
}

monitor_result monitor_scan_get_quantile(const monitor_tensor_scan* result, double fraction, double scale,
                                         monitor_quantile* quantile) {
  return guarded([&] {
    const Quantile found =
        load_with_histogram(result).quantile(fraction, scale).value_or(Quantile{NAN, NAN, NAN});
    required(quantile, "the place for the quantile") = {found.value, found.low, found.high};
  });
}
