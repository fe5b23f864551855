// The formulas, bins and layouts that both back ends share.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/kernels/reference.hpp"
#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Indices = std::vector<std::int64_t>;

PowerSums sums_about(double origin, std::span<const float> values) {
  PowerSums sums{origin};
  for (const double value : values) {
    const double d = value - origin;
    sums.add({origin, 1, d, d * d, d * d * d, d * d * d * d});
  }
  return sums;
}

void check_moments(const Moments& found, const std::vector<float>& values) {
  const Reference right = reference_for({values.data(), DType::float32, {1, {std::ssize(values)}, {1}}});
  const Figures figures = figures_of({.moments = found});
  CHECK(found.count() == static_cast<double>(values.size()));
  CHECK(is_near(figures.mean, right.mean, 1e-12));
  CHECK(is_near(found.squares().sum, right.sum_of_squares, 1e-12));
  CHECK(is_near(figures.variance, right.variance, 1e-9));
  CHECK(is_near(figures.skewness, right.skewness, 1e-6));
  CHECK(is_near(figures.kurtosis, right.kurtosis, 1e-6));
}

// Skewed, and far from zero.
std::vector<float> skewed_values() {
  std::vector<float> values;
  for (const double value : normal_values(1000, 1))
    values.push_back(static_cast<float>(1e5 + std::exp(value)));
  return values;
}

Partial one_element(double value, std::uint64_t index) {
  return {.count = 1,
          .argmin = index,
          .argmax = index,
          .min = value,
          .max = value,
          .l1_norm = std::abs(value),
          .moments = {{value, 1}}};
}

BinCount bin_at(float value, std::uint64_t count) {
  return BinCount::of(bin_of(std::bit_cast<std::uint32_t>(value)), count);
}

Indices offsets_of(const Layout& layout) {
  Indices offsets;
  for_each_offset(layout, [&](std::int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

TEST_CASE("two parts give the moments of the whole wherever it is cut") {
  const std::vector<float> values = skewed_values();
  for (const std::size_t cut : {0, 1, 300, 999, 1000}) {
    CAPTURE(cut);
    PowerSums left = sums_about(values.front(), std::span(values).first(cut));
    const PowerSums right = sums_about(values.back(), std::span(values).subspan(cut));
    check_moments(merge(Moments{left}, Moments{right}), values);
    left.add(right);
    check_moments({left}, values);
  }
}

TEST_CASE("merging equal constants adds no spread") {
  CHECK(merge(Moments{{0.1, 3}}, Moments{{0.1, 7}}) == Moments{{0.1, 10}});
}

TEST_CASE("merged partials keep the lowest index of a tie in either order") {
  const Partial early = one_element(2, 4);
  const Partial late = one_element(2, 9);
  CHECK(merge(early, late) == merge(late, early));
  CHECK(merge(late, early).argmin == 4);
  CHECK(merge(late, early).argmax == 4);
  CHECK(merge(Partial{}, late) == late);
  CHECK(merge(late, Partial{}) == late);
}

TEST_CASE("merged totals name the first damaged tensor in either order") {
  const Totals early = totals_of({.count = 9, .nan_count = 2, .first_non_finite = 7}, 1);
  const Totals late = totals_of({.count = 9, .pos_inf_count = 3, .first_non_finite = 0}, 5);
  const Totals healthy = totals_of(one_element(3, 0), 0);
  const Totals right{3, 5, {9}, 2, 1, 2, 7};
  CHECK(merge(merge(healthy, early), late) == right);
  CHECK(merge(merge(late, early), healthy) == right);
}

TEST_CASE("figures are divided by the loss scale and shapes are not") {
  const Partial partial = merge(merge(one_element(-12, 0), one_element(6, 1)), one_element(6, 2));
  const Figures found = figures_of(partial, 2);
  CHECK(found.min == -6);
  CHECK(found.max == 3);
  CHECK(found.abs_max == 6);
  CHECK(found.l1_norm == 12);
  CHECK(is_near(found.l2_norm, std::sqrt(54), 1e-12));
  CHECK(is_near(found.variance, 18, 1e-12));
  CHECK(is_near(found.std, std::sqrt(18), 1e-12));
  CHECK(is_near(found.skewness, -std::sqrt(0.5), 1e-12));
  CHECK(is_near(found.kurtosis, -1.5, 1e-12));
}

TEST_CASE("a figure that does not exist is empty") {
  CHECK(figures_of({}).l2_norm == 0);
  CHECK_FALSE(figures_of({}).mean);
  CHECK_FALSE(figures_of({.count = 1, .nan_count = 1}).l2_norm);
  CHECK(figures_of(one_element(5, 0)).variance == 0);
  CHECK_FALSE(figures_of(one_element(5, 0)).kurtosis);
}

TEST_CASE("a histogram expands to rising edges with one empty bin across zero") {
  const std::vector bins{bin_at(1, 5), bin_at(1.3F, 7), bin_at(-4, 2), bin_at(-4.6F, 3)};
  CHECK(expand(bins).edges == Values{-5, -4.5, -4, 1, 1.125, 1.25, 1.375});
  CHECK(expand(bins).counts == std::vector<std::uint64_t>{3, 2, 0, 5, 0, 7});
  CHECK(expand(bins, 4).edges.front() == -1.25);
  CHECK(expand({}).edges.empty());
}

TEST_CASE("the bins at the ends of the range have finite edges") {
  CHECK(expand(std::vector{bin_at(0x1p-149F, 1), bin_at(-0x1p-149F, 1)}).edges ==
        Values{-0x1p-129, 0, 0x1p-129});
  CHECK(expand(std::vector{bin_at(0x1.FFFFFEp127F, 1)}).edges == Values{0x1.Ep127, 0x1p128});
}

TEST_CASE("a merged layout and offset_of visit the same elements in the same order") {
  for (int seed = 0; seed < 40; ++seed) {
    for (const ScanInput& input : random_batch(seed).inputs()) {
      const Layout& layout = input.view.layout;
      const Indices right = offsets_of(layout);
      Indices found;
      for (std::uint64_t i = 0; i < layout.count(); ++i) found.push_back(layout.offset_of(i));
      CAPTURE(seed);
      CHECK((found == right));
      CHECK((offsets_of(layout.merged()) == right));
    }
  }
}

TEST_CASE("only a dense row-major layout is contiguous") {
  CHECK(Layout::row_major(Indices{2, 3, 4}) == Layout{3, {2, 3, 4}, {12, 4, 1}});
  CHECK(Layout{3, {2, 1, 4}, {4, 99, 1}}.is_contiguous());
  CHECK(Layout{}.is_contiguous());
  CHECK_FALSE(Layout{2, {2, 4}, {1, 2}}.is_contiguous());
  CHECK_FALSE(Layout{2, {2, 4}, {5, 1}}.is_contiguous());
  CHECK_FALSE(Layout{1, {4}, {-1}}.is_contiguous());
}

TEST_CASE("the byte extent reaches both ways from the first element") {
  const auto extent = [](const Layout& layout) {
    const ByteExtent found = byte_extent(layout, DType::float16).value();
    return Indices{found.begin, found.end};
  };
  CHECK(extent({2, {3, 4}, {-10, 2}}) == Indices{-40, 14});
  CHECK(extent({}) == Indices{0, 2});
  CHECK(extent({2, {3, 0}, {1, 1}}) == Indices{0, 0});
}

TEST_CASE("a layout that is not valid has no extent") {
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  for (const Layout& layout : std::vector<Layout>{{-1},
                                                  {kMaxRank + 1},
                                                  {1, {-1}, {1}},
                                                  {1, {kMaxElements + 1}, {0}},
                                                  {2, {4, kHuge}, {0, 0}},
                                                  {1, {5}, {kHuge}},
                                                  {1, {2}, {-kHuge}}}) {
    CHECK_FALSE(byte_extent(layout, DType::float32));
  }
}

TEST_CASE("an index turns into row-major coordinates") {
  CHECK(coordinates_of(17, Indices{2, 3, 4}) == Indices{1, 1, 1});
  CHECK(coordinates_of(0, {}).empty());
}

}  // namespace
}  // namespace monitor::test
