// The full scan. A tensor's result reaches Python as its figures, and the used bytes of its
// monitor_tensor_scan.
#include <monitor/kernels/scan.h>

#include <cmath>
#include <cstring>
#include <memory>

#include "libmonitor/python/binding/module.hpp"
#include "libmonitor/python/binding/shares.hpp"

namespace monitor::python {
namespace {

using Plan = std::unique_ptr<monitor_scan_plan, decltype(&monitor_scan_plan_destroy)>;

std::size_t used_bytes(const monitor_tensor_scan& scan) {
  return offsetof(monitor_tensor_scan, bins) + scan.bin_count * sizeof(scan.bins[0]);
}

std::unique_ptr<monitor_tensor_scan> unpack(const nb::bytes& packed) {
  auto scan = std::make_unique_for_overwrite<monitor_tensor_scan>();
  const bool fits = packed.size() >= offsetof(monitor_tensor_scan, bins) && packed.size() <= sizeof(*scan);
  if (fits) std::memcpy(scan.get(), packed.data(), packed.size());
  if (!fits || used_bytes(*scan) != packed.size())
    throw nb::value_error("these bytes are not a scan's result");
  return scan;
}

nb::object figure(double value) { return std::isnan(value) ? nb::none() : nb::object(nb::float_(value)); }
nb::object index(std::uint64_t value) {
  return value == MONITOR_NO_INDEX ? nb::none() : nb::object(nb::int_(value));
}

// In the order of the fields of Stats.
nb::object make_stats(nb::handle type, const monitor_tensor_scan& scan) {
  monitor_scan_figures found{};
  check(monitor_scan_get_figures(&scan, 1, &found));
  return type(found.count, found.nan_count, found.pos_inf_count, found.neg_inf_count, found.zero_count,
              found.subnormal_count, index(found.first_non_finite), figure(found.min), figure(found.max),
              figure(found.abs_max), index(found.argmin), index(found.argmax), index(found.abs_argmax),
              figure(found.mean), figure(found.variance), figure(found.std), figure(found.skewness),
              figure(found.kurtosis), figure(found.l1_norm), figure(found.l2_norm),
              nb::bytes(&scan, used_bytes(scan)));
}

// Copying room for every bin from a GPU would take longer than the scan. Gradients fill some 300 a tensor.
constexpr std::size_t kUsualBins = 512;

// False when a histogram found no room in `bytes` of output.
bool scan_into(nb::list& results, const Member* first, nb::handle type, Share& share, monitor_scan_plan* plan,
               const monitor_context& context, std::size_t bytes) {
  Work& work = share.work;
  const auto output = std::make_unique_for_overwrite<std::byte[]>(bytes);
  void* const written = work.on_gpu() ? work.scratch(bytes) : output.get();
  call_without_gil(monitor_scan, plan, written, bytes, &context);
  if (work.on_gpu()) work.read(written, bytes, output.get());

  const auto scan = std::make_unique_for_overwrite<monitor_tensor_scan>();
  for (std::size_t place = 0; place < share.members.size(); ++place) {
    check(monitor_scan_read_tensor(output.get(), bytes, share.members.size(), place, scan.get()));
    if (scan->has_histogram == 0) return false;
    results[share.members[place] - first] = make_stats(type, *scan);
  }
  return true;
}

void scan_share(nb::list& results, const Member* first, nb::handle type, Share& share) {
  Work& work = share.work;
  const auto views = share.views(&Tensor::view);
  monitor_scan_plan* created = nullptr;
  check(monitor_scan_plan_create(views.data(), views.size(), work.device(), &created));
  const Plan plan(created, monitor_scan_plan_destroy);
  monitor_scan_sizes sizes{};
  check(monitor_scan_plan_sizes(plan.get(), &sizes));
  monitor_context context = work.context();
  context.scratch = work.scratch(sizes.scratch_bytes);
  context.scratch_bytes = sizes.scratch_bytes;

  const std::size_t usual_bytes =
      sizes.least_output_bytes + (MONITOR_SCAN_BINS + kUsualBins * views.size()) * sizeof(std::uint64_t);
  const bool tries_less = work.on_gpu() && usual_bytes < sizes.output_bytes;
  if (tries_less && scan_into(results, first, type, share, plan.get(), context, usual_bytes)) return;
  scan_into(results, first, type, share, plan.get(), context, sizes.output_bytes);
}

nb::object stats(nb::handle tensors, nb::handle type) {
  Reader reader;
  Members members(reader);
  members.add_any(tensors);
  nb::list results;
  for (std::size_t place = 0; place < members.list().size(); ++place) results.append(nb::none());
  for (Share& share : shares_of(reader, members.list()))
    scan_share(results, members.list().data(), type, share);
  return producer_of(tensors).framework.is_valid() ? nb::object(results[0]) : results;
}

nb::tuple histogram(const nb::bytes& packed) {
  const auto found = std::make_unique_for_overwrite<monitor_histogram>();
  check(monitor_scan_get_histogram(unpack(packed).get(), 1, found.get()));
  nb::list edges;
  nb::list counts;
  for (const std::uint64_t count : std::span(found->counts, found->bin_count)) counts.append(count);
  for (const double edge : std::span(found->edges, found->bin_count > 0 ? found->bin_count + 1 : 0))
    edges.append(edge);
  return nb::make_tuple(edges, counts);
}

nb::object quantile(const nb::bytes& packed, double fraction) {
  monitor_quantile found{};
  check(monitor_scan_get_quantile(unpack(packed).get(), fraction, 1, &found));
  return std::isnan(found.value) ? nb::none()
                                 : nb::object(nb::make_tuple(found.value, found.low, found.high));
}

}  // namespace

void bind_scan(nb::module_& module) {
  module.def("stats", stats, nb::arg().none(), nb::arg());
  module.def("histogram", histogram);
  module.def("quantile", quantile);
}

}  // namespace monitor::python
