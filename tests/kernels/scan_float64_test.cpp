// What only float64 can hold: values beyond the bins, and values whose powers do not fit.
#include <cmath>

#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Limits = std::numeric_limits<double>;

constexpr DType kFloat64 = DType::float64;

SCAN_TEST("float64 values beyond float32's range go to the end bins", "") {
  const Values values{1e300,  0x1p128, Limits::max(), 1e-300, 0x1p-150, -1e39, -Limits::denorm_min(),
                      -1e-46, 0};
  const Scanned found = checked_scan(backend, kFloat64, values);
  CHECK(found.bins == std::vector{BinCount::of(0, 2), BinCount::of(0x7F7, 3), BinCount::of(0x800, 2),
                                  BinCount::of(0xFF7, 1)});
  CHECK(found.partial.zero_count == 1);
  CHECK(found.partial.non_finite_count() == 0);
}

SCAN_TEST("a float64 just below a bin's edge is not rounded into that bin", "") {
  Values values;
  for (std::uint32_t bin = 1; bin < kFirstNonFiniteBin; ++bin) {
    const double edge = decode(bin << 20, DType::float32);
    values.insert(values.end(), {edge, std::nextafter(edge, 0), -edge, -std::nextafter(edge, 0)});
  }
  const std::vector<BinCount> bins = checked_scan(backend, kFloat64, values).bins.value();
  CHECK(bins.front() == BinCount::of(0, 1));
  CHECK(bins.at(0x3F8) == BinCount::of(0x3F8, 2));
}

SCAN_TEST("float64 counts its own subnormals and not float32's", "") {
  const Values kinds{1e-40, 1e-300, Limits::min(), -Limits::min() / 2, Limits::denorm_min(), 0,
                     -0.0,  1,      kNan};
  Values values;
  for (std::size_t i = 0; i < 30'000 * kinds.size(); ++i) values.push_back(kinds[i % kinds.size()]);
  CHECK(checked_scan(backend, kFloat64, kinds).partial.subnormal_count == 2);
  CHECK(checked_scan(backend, kFloat64, values).partial.subnormal_count == 60'000);
  CHECK(checked_scan(backend, kFloat64, Values(kLong, 1e-310)).partial.subnormal_count == kLong);
}

SCAN_TEST("float64 extremes are told apart by their last bit", "") {
  Batch batch;
  for (const double base : {1.0, -1e200, 1e-200, 1e-320}) {
    Values values(kLong, base);
    values[200'001] = values[250'000] = std::nextafter(base, kInf);
    values[77] = values[78] = std::nextafter(base, -kInf);
    batch.add(kFloat64, values, 1);
  }
  for (const Scanned& found : checked_scan(backend, batch).tensors) {
    CHECK(found.figures.argmax == 200'001);
    CHECK(found.figures.argmin == 77);
  }
}

SCAN_TEST("float64 figures that fit are right though the squares do not fit", "") {
  CHECK(is_near(checked_scan(backend, kFloat64, Values(100, 1e200)).figures.l2_norm, 1e201, 1e-12));
  CHECK(is_near(checked_scan(backend, kFloat64, Values(100, 1e-200)).figures.l2_norm, 1e-199, 1e-12));
  const Figures widest = checked_scan(backend, kFloat64, {Limits::max(), -Limits::max()}).figures;
  CHECK(widest.mean == 0);
  CHECK(is_near(widest.std, Limits::max(), 1e-9));
  CHECK(is_near(widest.kurtosis, -2, 1e-6));
  CHECK(widest.variance == kInf);
}

SCAN_TEST("a float64 tensor may span the whole range in any order", "") {
  Values rising = normal_values(kLong, 1);
  for (std::size_t i = 0; i < kLong; ++i)
    rising[i] = std::ldexp(rising[i], static_cast<int>(i * 2070 / kLong) - 1074);
  Values mixed(kLong);
  for (std::size_t i = 0; i < kLong; ++i) mixed[i] = rising[i * 7919 % kLong];
  checked_scan(
      backend,
      Batch().add(kFloat64, rising).add(kFloat64, {rising.rbegin(), rising.rend()}).add(kFloat64, mixed));
}

SCAN_TEST("zeros and NaNs do not hide tiny or huge float64 values", "") {
  for (const double size : {1e-320, 1e-200, 1e-60, 1e60, 1e305}) {
    Batch batch;
    for (const double rest : {0.0, kNan}) {
      Values values = normal_values(1000, 1, size, size);
      values.resize(kLong, rest);
      batch.add(kFloat64, values).add(kFloat64, {values.rbegin(), values.rend()});
    }
    checked_scan(backend, batch);
  }
}

SCAN_TEST("the global norm spans float64 tensors of any size", "") {
  for (const double size : {1e-250, 1e250}) {
    Batch batch;
    batch.add(kFloat64, {0, 0})
        .add(kFloat64, {3 * size})
        .add(kFloat64, {1e-300})
        .add(kFloat64, {-4 * size, 0});
    CHECK(is_near(checked_scan(backend, batch).header.totals.squares.norm(), 5 * size, 1e-12));
  }
}

}  // namespace
}  // namespace monitor::test
