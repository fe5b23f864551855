// Values that are hard to get right. checked_scan() compares every field with the reference; the checks
// here add the answers that are known without it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Counts = std::vector<std::uint64_t>;

Histogram histogram_of(const Scanned& scanned) { return expand(scanned.bins.value()); }

// Values a few units in the last place apart.
Values narrow_spread(DType dtype, std::size_t count, double mean) {
  return normal_values(count, count, mean, std::abs(mean) * range_of(dtype).epsilon * 2);
}

// Brings values up to 60,000 within the dtype's range.
double reach_of(DType dtype) { return std::min(1.0, range_of(dtype).largest / 60'000); }

SCAN_TEST("non-finite elements are counted and kept out of the figures", "") {
  for (const DType dtype : kDTypes) {
    const Scanned found = checked_scan(backend, dtype, {1, 2, kNan, kInf, -kInf});
    const std::uint64_t infinities = dtype == DType::float8_e4m3 ? 0 : 1;  // it stores them as NaN
    CHECK(found.partial.nan_count == 3 - 2 * infinities);
    CHECK(found.partial.pos_inf_count == infinities);
    CHECK(found.partial.neg_inf_count == infinities);
    CHECK(found.figures.first_non_finite == 2);
    CHECK(found.figures.mean == 1.5);
    CHECK(found.bins == std::vector{BinCount::of(0x3F8, 1), BinCount::of(0x400, 1)});
  }
}

SCAN_TEST("a tensor with no finite element has no histogram and no mean", "") {
  Batch batch;
  for (const DType dtype : kDTypes) {
    for (const double value : {kNan, -kNan, kInf, -kInf}) {
      for (const std::size_t count : {std::size_t{1}, std::size_t{37}, kLong}) {
        batch.add(dtype, Values(count, value), 1);
      }
    }
  }
  for (const Scanned& found : checked_scan(backend, batch).tensors) {
    CHECK(histogram_of(found).counts.empty());
    CHECK_FALSE(found.figures.mean);
  }
}

SCAN_TEST("one finite element is found among NaNs and one NaN among finite elements", "") {
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const std::size_t place : {std::size_t{0}, std::size_t{2048}, std::size_t{131'071}, kLong - 1}) {
      Values values(kLong, kNan);
      values[place] = -7;
      batch.add(dtype, values);
      values = normal_values(kLong, place);
      values[place] = kNan;
      batch.add(dtype, values, 3);
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("a single large value has one bin that contains it", "") {
  const Histogram found = histogram_of(checked_scan(backend, DType::float32, {1e16}));
  REQUIRE(found.counts == Counts{1});
  CHECK(found.edges[0] <= 1e16);
  CHECK(found.edges[1] > 1e16);
}

SCAN_TEST("float16 values further apart than the largest float16 are counted at each end", "") {
  const Counts counts = histogram_of(checked_scan(backend, DType::float16, {-30000, 35504})).counts;
  CHECK(counts == Counts{1, 0, 1});
}

SCAN_TEST("20 million equal values are counted exactly", "[large]") {
  const Scanned found = checked_scan(backend, DType::float32, Values(20'000'000, 0.1));
  CHECK(histogram_of(found).counts == Counts{20'000'000});
  CHECK(found.figures.variance == 0);
}

SCAN_TEST("norms neither overflow nor underflow", "") {
  CHECK(is_near(checked_scan(backend, DType::float32, Values(100, 1e20)).figures.l2_norm, 1e21, 1e-6));
  CHECK(is_near(checked_scan(backend, DType::float32, Values(1000, 1e-25)).figures.l2_norm, 3.162278e-24,
                1e-6));
  CHECK(is_near(checked_scan(backend, DType::float16, Values(5, 256)).figures.l2_norm, 572.4334, 1e-6));
}

SCAN_TEST("two close values have the right sample variance", "") {
  const Moments found = checked_scan(backend, DType::float32, {2281.5, 2281.25}).partial.moments;
  CHECK(is_near(found.variance(1), 0.03125, 1e-5));
}

SCAN_TEST("argmax passes over NaN and takes the first of equals", "") {
  for (const DType dtype : kDTypes) {
    CHECK(checked_scan(backend, dtype, {3, kNan, 1, 5}).figures.argmax == 3);
    CHECK(checked_scan(backend, dtype, {1, 3, 1, 3, 1}).figures.argmax == 1);
    CHECK(checked_scan(backend, dtype, {-3, -1, -7}).figures.argmax == 1);
    CHECK(checked_scan(backend, dtype, {1, 4, -4}).figures.abs_argmax == 1);
  }
}

SCAN_TEST("the lowest index wins a tie however far apart the equals lie", "") {
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const std::size_t period : {2, 33, 4099, 70'001}) {
      Values values = normal_values(kLong, period);
      for (std::size_t i = period; i + 1 < kLong; i += period) {
        values[i] = 64;
        values[i + 1] = -64;
      }
      batch.add(dtype, values, 1);
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("extremes are found in rising and falling values", "") {
  Values rising(kLong);
  std::iota(rising.begin(), rising.end(), -1000);
  for (double& value : rising) value /= 8;
  Batch batch;
  for (const DType dtype : kDTypes) batch.add(dtype, rising).add(dtype, {rising.rbegin(), rising.rend()});
  checked_scan(backend, batch);
}

SCAN_TEST("zeros of either sign tie and stay out of the histogram", "") {
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const double zero : {0.0, -0.0}) {
      Values late(kLong, -zero);
      std::fill_n(late.begin(), 5, zero);
      batch.add(dtype, {zero, -zero}).add(dtype, late);
    }
    for (const Scanned& found : checked_scan(backend, batch).tensors) {
      CHECK(found.figures.argmin == 0);
      CHECK(found.figures.argmax == 0);
      CHECK(histogram_of(found).counts.empty());
    }
    const double tiny = range_of(dtype).smallest;
    checked_scan(backend, Batch().add(dtype, {1, 0.0, -0.0}).add(dtype, {-1, -0.0, 0.0}));
    CHECK(checked_scan(backend, dtype, {0.0, tiny, -0.0, -tiny}).partial.subnormal_count == 2);
  }
}

SCAN_TEST("mostly zero tensors are right", "") {
  Values values = normal_values(kLong, 1);
  for (double& value : values) value = std::abs(value) > 2.6 ? value : 0;
  Batch batch;
  for (const DType dtype : kDTypes) batch.add(dtype, values);
  checked_scan(backend, batch);
}

SCAN_TEST("every value of the narrow dtypes is decoded and binned", "") {
  const ScanResult result = checked_scan(backend, every_narrow_value());
  CHECK(result.tensors[0].partial.nan_count == 2046);
  CHECK(result.tensors[0].partial.subnormal_count == 2046);
  CHECK(result.tensors[1].partial.nan_count == 254);
  CHECK(result.tensors[1].bins.value().size() == 4080);
  CHECK(result.tensors[2].partial.non_finite_count() == 2);
  CHECK(result.tensors[2].partial.subnormal_count == 14);
  CHECK(result.tensors[3].partial.nan_count == 6);
  CHECK(result.tensors[3].figures.max == 57344);
}

SCAN_TEST("the top octave of float8_e4m3 holds numbers and one NaN", "") {
  alignas(16) const std::array bytes{std::byte{0x78}, std::byte{0x7E}, std::byte{0x7F}};
  const std::vector<ScanInput> inputs{{{bytes.data(), DType::float8_e4m3, Layout::row_major({3})}}};
  const Scanned found = scan(backend, bytes, inputs).tensors[0];
  CHECK(found.figures.min == 256);
  CHECK(found.figures.max == 448);
  CHECK(found.partial.nan_count == 1);
  CHECK(found.partial.pos_inf_count == 0);
}

SCAN_TEST("a constant has exactly no variance", "") {
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    Batch batch;
    for (const double value :
         {0.1, -12345.678 * reach_of(dtype), range.smallest, range.largest, -range.largest}) {
      Values values(kLong, value);
      batch.add(dtype, Values(3, value)).add(dtype, values, 1);
      values[0] = values[5000] = kNan;
      batch.add(dtype, values);
    }
    for (const Scanned& found : checked_scan(backend, batch).tensors)
      CHECK(found.partial.moments.variance() == 0);
  }
}

SCAN_TEST("figures are right from the smallest subnormal to the largest finite value", "") {
  for (const DType dtype : kDTypes) {
    const auto [smallest, largest, epsilon] = range_of(dtype);
    Batch batch;
    batch.add(dtype, {largest, -largest}).add(dtype, {smallest, 0}).add(dtype, {smallest, -largest, 1});
    batch.add(dtype, {largest, largest * (1 - epsilon), largest}).add(dtype, {-largest, largest, largest});
    const int step = dtype == DType::float64 ? 17 : 3;
    for (int octave = 0; std::ldexp(smallest, octave) < largest / 8; octave += step) {
      batch.add(dtype, normal_values(5000, octave, 0, std::ldexp(smallest, octave)));
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("the magnitude may change by any amount within a tensor", "") {
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    Batch batch;
    for (const double small : {0.0, range.smallest * 100, 1e-3}) {
      for (const double large : {range.smallest * 1000, 1.0, range.largest / 8}) {
        Values values = normal_values(kLong / 2, 1);
        for (std::size_t i = 0; i < values.size(); ++i) values[i] *= i < 100'003 ? small : large;
        batch.add(dtype, values).add(dtype, {values.rbegin(), values.rend()});
      }
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("a mean that dwarfs the spread cancels nothing", "") {
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    Batch batch;
    for (const double mean :
         {1.0, -30000 * reach_of(dtype), range.largest / 2, range.smallest / range.epsilon}) {
      batch.add(dtype, narrow_spread(dtype, 100, mean)).add(dtype, narrow_spread(dtype, kLong, mean), 1);
    }
    for (const std::size_t place : {std::size_t{0}, kLong / 2}) {
      Values values(kLong, 128);
      values[place] *= 1 + range.epsilon;
      batch.add(dtype, values);
    }
    checked_scan(backend, batch);
  }
}

// Equal terms round the same way each time, so their errors add up rather than cancel.
SCAN_TEST("long runs of equal terms after a large one round no error into the sums", "") {
  for (const DType dtype : {DType::float32, DType::float64}) {
    Batch batch;
    for (const double term : {0.1, 1.0 / 3, 0.7, 1e-4, 3e-8, 5e-17}) {
      for (const double lean : {0.0, 0.9, 3.0}) {
        Values values(20'011);
        for (std::size_t i = 0; i < values.size(); ++i) values[i] = term * (lean + (i % 2 == 0 ? 1 : -1));
        batch.add(dtype, values);
        for (std::size_t i = 0; i < values.size(); i += 2048) values[i] = 1.1;
        batch.add(dtype, values);
      }
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("a large mean survives a first element that says nothing about it", "") {
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const std::size_t count : {std::size_t{1000}, 2 * kLong}) {
      Values values = narrow_spread(dtype, count, 1000 * reach_of(dtype));
      for (const double first : {kNan, -kInf, 0.0, 1001.0, -1000.0, 60000.0}) {
        values[0] = first * reach_of(dtype);
        batch.add(dtype, values);
      }
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("a large mean survives an odd element at every vector's start", "") {
  for (const DType dtype : kDTypes) {
    Batch batch;
    for (const std::size_t period : {8, 16, 32, 2048}) {
      Values values = narrow_spread(dtype, kLong, 1000 * reach_of(dtype));
      for (const double odd : {kNan, 0.0, 1010.0, -60000.0}) {
        for (std::size_t i = 0; i < kLong; i += period) values[i] = odd * reach_of(dtype);
        batch.add(dtype, values);
      }
    }
    checked_scan(backend, batch);
  }
}

}  // namespace
}  // namespace monitor::test
