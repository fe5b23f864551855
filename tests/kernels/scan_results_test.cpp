// What follows from a scan's result: quantiles, reported histograms and merges.
#include <algorithm>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "kernels/core/tensor_scan.hpp"
#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Catch::Matchers::ContainsSubstring;
using Limits = std::numeric_limits<double>;

TensorScan result_of(const Scanned& found) { return {found.partial, found.bins}; }

TensorScan result_for(DType dtype, const Values& values) {
  return result_of(checked_scan(cpu_backend(), dtype, values));
}

void check_quantiles(const TensorScan& found, Values values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  REQUIRE(found.quantile(0.5).has_value() == !values.empty());
  if (values.empty()) return;
  for (const double fraction : {0.0, 1e-4, 0.01, 0.25, 0.5, 0.6, 0.9, 0.999, 1.0}) {
    const double position = fraction * static_cast<double>(values.size() - 1);
    const long double below = values[static_cast<std::size_t>(position)];
    const long double above = values[static_cast<std::size_t>(std::ceil(position))];
    const long double right = below + (above - below) * (position - std::floor(position));
    const long double size = std::max(std::abs(below), std::abs(above));
    const long double rounding = 4 * Limits::epsilon() * size + Limits::denorm_min();
    const auto [value, low, high] = found.quantile(fraction).value();
    CAPTURE(fraction, right, value, low, high);
    CHECK((low - rounding <= right && right <= high + rounding));
    CHECK((low <= value && value <= high));
    if (size < 0x1.Ep127) CHECK(high - low <= size / 8 + 0x1p-129 + rounding);
  }
}

TEST_CASE("a quantile's bounds hold the true one and are an eighth of it apart at most") {
  for (int seed = 0; seed < 100; ++seed) {
    const Batch batch = random_batch(seed);
    const std::vector<ScanInput> inputs = batch.inputs();
    const ScanResult result = scan(cpu_backend(), batch.memory(), inputs);
    for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
      CAPTURE(seed, tensor);
      check_quantiles(result_of(result.tensors[tensor]), values_of(inputs[tensor].view));
    }
  }
}

TEST_CASE("quantiles are exact among zeros, at the extremes and for a constant") {
  const auto is_exactly = [](std::optional<Quantile> found, double right) {
    return found && found->value == right && found->low == right && found->high == right;
  };
  const TensorScan sparse = result_for(DType::float32, {0, 3.125, kNan, 0, -0.0, -1.03125, 0, kInf});
  CHECK(is_exactly(sparse.quantile(0), -1.03125));
  CHECK(is_exactly(sparse.quantile(0.5), 0));
  CHECK(is_exactly(sparse.quantile(0.9), 3.125 / 2));
  CHECK(is_exactly(sparse.quantile(1, 4), 3.125 / 4));
  CHECK(is_exactly(result_for(DType::float64, Values(9, -1e300)).quantile(0.3), -1e300));
}

TEST_CASE("a smooth distribution's quantiles are far closer than their bounds") {
  const TensorScan found = result_for(DType::float32, normal_values(1'000'000, 1));
  CHECK(is_near(found.quantile(0.841345)->value, 1, 0.01));
  CHECK(is_near(found.quantile(0.05)->value, -1.644854, 0.01));
}

TEST_CASE("a quantile needs a histogram, a fraction from 0 to 1 and a positive scale") {
  const TensorScan found = result_for(DType::float16, {1, 2, 3});
  CHECK_FALSE(TensorScan{found.partial}.quantile(0.5));
  CHECK_THROWS_WITH(found.quantile(50), ContainsSubstring("fraction is 50"));
  CHECK_THROWS_WITH(found.quantile(kNan), ContainsSubstring("from 0 to 1"));
  CHECK_THROWS_WITH(found.quantile(0.5, 0), ContainsSubstring("scale is 0"));
}

TEST_CASE("float64's end bins reach out to the values that they hold") {
  const TensorScan found = result_for(DType::float64, {-1e200, -1e-300, 1e-300, 1e39, 1e300});
  const Histogram histogram = found.histogram().value();
  CHECK(histogram.edges.front() == -1e200);
  CHECK(histogram.edges.back() == 1e300);
  CHECK(histogram.counts.back() == 2);
  CHECK(histogram.edges[histogram.counts.size() / 2] == 0);
  CHECK(found.histogram(0x1p-100)->edges.back() == Limits::max());
  CHECK(result_for(DType::float32, {3.4e38}).histogram()->edges == Values{0x1.Ep127, 0x1p128});
}

SCAN_TEST("merged shards give the figures, indices and histogram of the whole", "") {
  const std::vector<std::int64_t> whole{50, 6, 71};
  const Layout layout = Layout::row_major(whole);
  for (const DType dtype : kDTypes) {
    Values values = normal_values(layout.count(), 3, 2);
    // In each pair the winner lies in the shard that is merged later.
    for (const auto& [row, value] : {std::pair{3, 64.0}, {20, -64.0}, {40, kNan}}) {
      values[(row * 6 + 2) * 71 + 60] = values[(row * 6 + 3) * 71 + 1] = value;
    }
    Batch batch;
    batch.add(dtype, values, layout);
    const TensorView view = batch.inputs()[0].view;

    const std::vector<Shard> shards{{{30, 6, 40}, {0, 0, 0}, whole},
                                    {{20, 6, 40}, {30, 0, 0}, whole},
                                    {{50, 0, 31}, {0, 6, 40}, whole},
                                    {{50, 6, 31}, {0, 0, 40}, whole}};
    TensorScan sum{.bins = std::vector<BinCount>()};
    for (const Shard& shard : shards) {
      TensorView part = view;
      std::ranges::copy(shard.shape, part.layout.shape.begin());
      part.data = static_cast<const std::byte*>(view.data) +
                  (shard.offset[0] * 6 * 71 + shard.offset[2]) * size_of(dtype);
      sum = merge(
          sum,
          result_of(scan(backend, batch.memory(), std::vector{ScanInput{part}}).tensors[0]).placed(shard));
    }
    REQUIRE(sum.bins);
    check_scanned({sum.partial, sum.figures(), sum.bins}, reference_for(view), dtype);
  }
}

TEST_CASE("a merge has no histogram where a part has none") {
  const TensorScan found = result_for(DType::float32, {1, 2});
  const TensorScan sum = merge(found, TensorScan{found.partial});
  CHECK(sum.partial.count == 4);
  CHECK_FALSE(sum.bins);
}

TEST_CASE("a shard that does not fit its tensor or its result is refused") {
  const TensorScan found = result_for(DType::float32, {1, 2, 3, 4});
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  CHECK(found.placed({{2, 2}, {1 << 20, 1}, {1 << 21, kHuge}}).partial.argmax == ((1 << 20) + 1) * kHuge + 2);
  CHECK_THROWS_WITH(found.placed({{2, 2}, {0, 3}, {2, 4}}),
                    ContainsSubstring("outside global_shape on axis 1"));
  CHECK_THROWS_WITH(found.placed({{2, 2}, {0}, {2, 4}}), ContainsSubstring("one value for each axis"));
  CHECK_THROWS_WITH(found.placed({{3}, {0}, {9}}), ContainsSubstring("3 elements, but 4 were scanned"));
  CHECK_THROWS_WITH(found.placed({{2, 2}, {0, 0}, {kHuge, kHuge}}), ContainsSubstring("2^64"));
}

}  // namespace
}  // namespace monitor::test
