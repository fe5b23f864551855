#include "tests/kernels/scan_check.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/scan.hpp"

namespace monitor::test {
namespace {

using namespace kernels;

void check_counts(const Partial& found, const Reference& right) {
  CHECK(found.count == right.count);
  CHECK(found.nan_count == right.nan_count);
  CHECK(found.pos_inf_count == right.pos_inf_count);
  CHECK(found.neg_inf_count == right.neg_inf_count);
  CHECK(found.zero_count == right.zero_count);
  CHECK(found.subnormal_count == right.subnormal_count);
  CHECK(found.moments.count() == static_cast<double>(right.finite_count));
  CHECK(found.first_non_finite == right.first_non_finite.value_or(kNoIndex));
  CHECK(found.argmin == right.argmin.value_or(kNoIndex));
  CHECK(found.argmax == right.argmax.value_or(kNoIndex));
  CHECK(found.min == right.min.value_or(kInf));
  CHECK(found.max == right.max.value_or(-kInf));
}

void check_figure(const char* name, std::optional<double> found, long double right, long double tolerance,
                  std::optional<long double> scale = {}) {
  CAPTURE(name, found.value_or(kNan), right, found.value_or(kNan) / right - 1);
  CHECK(is_near(found, right, tolerance, scale));
}

void check_figures(const Figures& found, const Reference& right, const Tolerances& within) {
  CHECK(found.abs_max == right.abs_max);
  CHECK(found.abs_argmax == right.abs_argmax);
  CHECK(found.mean.has_value() == (right.finite_count > 0));
  CHECK(found.skewness.has_value() == (right.min != right.max));
  if (right.finite_count == 0) return;
  check_figure("l1_norm", found.l1_norm, right.l1_norm, within.norm);
  check_figure("l2_norm", found.l2_norm, std::sqrt(right.sum_of_squares), within.norm);
  check_figure("mean", found.mean, right.mean, within.mean,
               std::sqrt(right.sum_of_squares / right.finite_count));
  check_figure("variance", found.variance, right.variance, within.variance);
  check_figure("std", found.std, std::sqrt(right.variance), within.variance / 2);
  if (right.min == right.max) return;
  check_figure("skewness", found.skewness, right.skewness, within.shape,
               std::max(1.0L, std::abs(right.skewness)));
  check_figure("kurtosis", found.kurtosis, right.kurtosis, within.shape,
               std::max(1.0L, std::abs(right.kurtosis)));
}

void check_bins(std::span<const BinCount> found, const Reference& right) {
  REQUIRE(found.size() == right.bins.size());
  auto next = found.begin();
  for (const auto& [bin, count] : right.bins) {
    const BinCount entry = *next++;
    if (entry.bin() != bin || entry.count() != count) {
      FAIL("bin " << entry.bin() << " holds " << entry.count() << ", expected " << count << " in bin "
                  << bin);
    }
  }
}

void add_to_totals(Totals& totals, const Reference& right, std::size_t place) {
  const std::uint64_t bad = right.count - right.finite_count;
  if (right.count > 0) ++totals.tensor_count;
  totals.non_finite_count += bad;
  if (bad > 0 && totals.bad_tensor_count++ == 0) {
    totals.first_bad_tensor = place;
    totals.first_bad_count = bad;
    totals.first_bad_index = right.first_non_finite.value_or(kNoIndex);
  }
}

void check_totals(const Totals& found, const Totals& right) {
  CHECK(found.tensor_count == right.tensor_count);
  CHECK(found.non_finite_count == right.non_finite_count);
  CHECK(found.bad_tensor_count == right.bad_tensor_count);
  CHECK(found.first_bad_tensor == right.first_bad_tensor);
  CHECK(found.first_bad_count == right.first_bad_count);
  CHECK(found.first_bad_index == right.first_bad_index);
}

template <typename T>
bool same_bytes(const T& a, const T& b) {
  return std::ranges::equal(std::as_bytes(std::span(&a, 1)), std::as_bytes(std::span(&b, 1)));
}

}  // namespace

Backend cpu_backend() {
  static cpu::Scanner scanner;
  return [](auto /*memory*/, auto inputs, auto output) { scanner.scan(inputs, output, 3); };
}

Backend gpu_backend() {
  if (!gpu_available()) SKIP("no GPU");
  return scan_on_gpu;
}

ScanResult scan(const Backend& backend, std::span<const std::byte> memory, std::span<const ScanInput> inputs,
                std::optional<std::size_t> room_for_bins) {
  constexpr std::byte kStale{0xA5};
  constexpr std::size_t kGuardBytes = 64;
  const std::size_t fixed = bins_offset(inputs.size());
  const std::size_t size =
      room_for_bins ? fixed + *room_for_bins * sizeof(BinCount) : max_output_bytes(inputs);
  std::vector<std::byte> bytes(size + kGuardBytes, kStale);
  backend(memory, inputs, std::span(bytes).first(size));
  REQUIRE(std::ranges::count(std::span(bytes).last(kGuardBytes), kStale) == kGuardBytes);

  const ScanOutput output(bytes.data(), inputs.size());
  ScanResult result{output.header()};
  REQUIRE(result.header.used_bytes >= fixed);
  REQUIRE(result.header.used_bytes <= size);
  std::size_t bins_found = 0;
  for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
    const ScanEntry& entry = output.entry(tensor);
    result.tensors.push_back({entry.partial, figures_of(entry.partial)});
    if (room_for_bins && entry.first_bin == ScanEntry::kNoRoom) continue;
    REQUIRE(fixed + (std::size_t{entry.first_bin} + entry.bin_count) * sizeof(BinCount) <=
            result.header.used_bytes);
    const auto bins = output.bins_of(tensor);
    result.tensors.back().bins.emplace(bins.begin(), bins.end());
    bins_found += bins.size();
  }
  if (!room_for_bins) CHECK(result.header.used_bytes == fixed + bins_found * sizeof(BinCount));
  return result;
}

void check_scanned(const Scanned& found, const Reference& right, DType dtype) {
  check_counts(found.partial, right);
  check_figures(found.figures, right, tolerances_for(dtype));
  if (found.bins) check_bins(*found.bins, right);
}

ScanResult checked_scan(const Backend& backend, const Batch& batch,
                        std::optional<std::size_t> room_for_bins) {
  const std::vector<ScanInput> inputs = batch.inputs();
  ScanResult result = scan(backend, batch.memory(), inputs, room_for_bins);
  Totals totals;
  long double squares = 0;
  double norm_tolerance = 0;
  for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
    const TensorView& view = inputs[tensor].view;
    const Reference right = reference_for(view);
    CAPTURE(tensor, name_of(view.dtype), right.count, view.data, view.layout.is_contiguous());
    check_scanned(result.tensors[tensor], right, view.dtype);
    if (!inputs[tensor].in_totals) continue;
    add_to_totals(totals, right, tensor);
    squares += right.sum_of_squares;
    norm_tolerance = std::max(norm_tolerance, tolerances_for(view.dtype).norm);
  }
  check_totals(result.header.totals, totals);
  check_figure("global norm", result.header.totals.squares.norm(), std::sqrt(squares), norm_tolerance);
  return result;
}

Scanned checked_scan(const Backend& backend, DType dtype, const Values& values) {
  return checked_scan(backend, Batch().add(dtype, values)).tensors.front();
}

bool same_bits(const ScanResult& a, const ScanResult& b) {
  return same_bytes(a.header, b.header) &&
         std::ranges::equal(a.tensors, b.tensors, [](const Scanned& left, const Scanned& right) {
           return same_bytes(left.partial, right.partial) && left.bins == right.bins;
         });
}

}  // namespace monitor::test
