// The results of reductions: their numbers, and the layouts that they come from.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "tests/kernels/reduce_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Shape = std::vector<std::int64_t>;

TensorView first_of(const Batch& batch) { return batch.inputs()[0].view; }

Shape axes_in(unsigned mask, std::int64_t rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((mask >> axis & 1) != 0) axes.push_back(axis % 2 == 0 ? axis : axis - rank);
  }
  return axes;
}

// Dense, with its axes in memory in this order, outermost first.
Layout permuted(const Shape& shape, const Shape& order) {
  Layout layout = Layout::row_major(shape);
  std::int64_t stride = 1;
  for (const std::int64_t axis : std::views::reverse(order)) {
    layout.strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return layout;
}

// So few distinct values that every search meets ties.
Values rounded_values(std::size_t count, std::uint64_t seed) {
  Values values = normal_values(count, seed);
  for (double& value : values) value = std::round(value);
  return values;
}

// As one long result, as rows and as columns, which take different paths.
void check_every_way(Platform& platform, DType dtype, const Values& values) {
  Batch batch;
  batch.add(dtype, values, Layout::row_major({std::ssize(values) / 50, 50}));
  for (const Axes& axes : {Axes(kAllAxes), Axes(0), Axes(1)})
    check_reductions(platform, first_of(batch), axes);
}

std::int64_t argmax_of(Platform& platform, const Values& values) {
  Batch batch;
  return search_along(platform, argmax, place(platform, first_of(batch.add(DType::float32, values))), 0)
      .indices.at(0);
}

Figures figures_of_values(Platform& platform, DType dtype, const Values& values,
                          const Request& request = {}) {
  Batch batch;
  return figures_along(platform, place(platform, first_of(batch.add(dtype, values))), kAllAxes, request);
}

PLATFORM_TEST("A NaN wins a search, and the lowest index a tie", "[reduce]") {
  CHECK(argmax_of(platform, {3, kNan, 1, 5}) == 1);
  CHECK(argmax_of(platform, {1, 3, 1, 3, 1}) == 1);
  CHECK(argmax_of(platform, {-3, -1, -7}) == 1);
  CHECK(argmax_of(platform, {kInf, 0, kNan, -kNan}) == 2);
  CHECK(argmax_of(platform, {-kInf, -kInf}) == 0);
  CHECK(argmax_of(platform, {-1, -0.0, 0.0}) == 1);
}

PLATFORM_TEST("Statistics give the known answers", "[reduce]") {
  CHECK(figures_of_values(platform, DType::float32, {2281.5, 2281.25}, {{kVariance}, 1})[kVariance] ==
        Values{0.03125});
  CHECK(figures_of_values(platform, DType::float16, {-30000, 35520})[kStd] == Values{32760});
  CHECK(figures_of_values(platform, DType::float32, {1, kInf})[kMean] == Values{kInf});
  CHECK(figures_of_values(platform, DType::float32, {1, 2}, {{kVariance}, 2})[kVariance] == Values{kInf});
  CHECK(figures_of_values(platform, DType::float32, {1, 2}, {{kVariance}, 1.5})[kVariance] == Values{1});
  CHECK(std::isnan(figures_of_values(platform, DType::float32, {1}, {{kVariance}, 1})[kVariance][0]));
  const Figures narrow = figures_of_values(platform, DType::float64, {0, 0, 0, 1}, {.dtype = DType::float32});
  CHECK(narrow == Figures{{{0.25},
                           {0.1875},
                           {std::sqrt(0.1875F)},
                           {static_cast<float>(2 / std::sqrt(3.0))},
                           {-2.0F / 3},
                           {0},
                           {1}}});
}

PLATFORM_TEST("Statistics match NIST's NumAcc4", "[reduce]") {
  Values values{10000000.2};
  for (int pair = 0; pair < 500; ++pair) values.insert(values.end(), {10000000.1, 10000000.3});
  const Figures found = figures_of_values(platform, DType::float64, values, {{kMean, kStd}, 1});
  CHECK(is_near(found[kMean][0], 10000000.2, 1e-12));
  CHECK(is_near(found[kStd][0], 0.1, 1e-8));
}

PLATFORM_TEST("Reductions hold from the smallest subnormal to the largest value", "[reduce]") {
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    constexpr int kSteps = 12;
    for (int step = 0; step <= kSteps; ++step) {
      const double low = std::log2(range.smallest);
      const double deviation = std::exp2(low + (std::log2(range.largest / 8) - low) * step / kSteps);
      CAPTURE(deviation);
      check_every_way(platform, dtype, normal_values(2000, step, 0, deviation));
    }
    Values ends = rounded_values(2000, 1);
    for (double& value : ends)
      value = value > 0 ? range.largest : value < 0 ? -range.largest : range.smallest;
    check_every_way(platform, dtype, ends);
    // Long runs of zeros must not set the scale for the few tiny values.
    Values sparse(2000);
    sparse[700] = sparse[1999] = range.smallest;
    check_every_way(platform, dtype, sparse);
  }
}

PLATFORM_TEST("Statistics hold where the mean dwarfs the spread", "[reduce]") {
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    for (const double mean : {range.largest / 4, -1.5, 4 * range.smallest / range.epsilon}) {
      CAPTURE(mean);
      check_every_way(platform, dtype, normal_values(5000, 2, mean, std::abs(mean) * range.epsilon));
      Values values(5000, mean);
      check_every_way(platform, dtype, values);
      values[3210] = mean * (1 + range.epsilon);
      check_every_way(platform, dtype, values);
    }
  }
}

PLATFORM_TEST("Statistics hold with an outlier at any place", "[reduce]") {
  for (const DType dtype : {DType::float32, DType::bfloat16, DType::float64}) {
    constexpr std::int64_t kLength = 100;
    Values values = normal_values(kLength * kLength, 3, 1, 0.01);
    for (int row = 0; row < kLength; ++row) values[row * kLength + row] = 777.7 * (row + 1);
    Batch batch;
    batch.add(dtype, values, Layout::row_major({kLength, kLength}));
    for (const int axis : {0, 1}) check_reductions(platform, first_of(batch), axis);
  }
}

PLATFORM_TEST("NaN and infinity propagate as in NumPy", "[reduce]") {
  for (const DType dtype : kDTypes) {
    for (const Values& specials : {Values{kNan}, {kInf}, {-kInf}, {kInf, -kInf}, {kInf, kNan, -kNan}}) {
      Values values = normal_values(3000, 4, range_of(dtype).largest / 2, 1);
      for (std::size_t i = 0; i < 30; ++i) values[i * 101] = specials[i % specials.size()];
      check_every_way(platform, dtype, values);
      check_every_way(platform, dtype, Values(200, specials[0]));
    }
  }
}

PLATFORM_TEST("Reductions read every value of the narrow dtypes", "[reduce]") {
  const Batch batch = every_narrow_value();
  for (ScanInput input : batch.inputs()) {
    const auto count = static_cast<std::int64_t>(input.view.layout.count());
    input.view.layout = Layout::row_major({count / 16, 16});
    check_reductions(platform, input.view, 1);
    check_reductions(platform, input.view, Shape{});
  }
}

PLATFORM_TEST("Reductions take awkward lengths at any alignment", "[reduce]") {
  const std::vector<Shape> shapes{{1, 1},     {700, 2},  {2100, 3}, {1100, 16}, {300, 17},  {300, 64},
                                  {130, 129}, {70, 257}, {40, 512}, {9, 4099},  {2, 33000}, {5, 2048}};
  int turn = 0;
  for (const Shape& shape : shapes) {
    for (const DType dtype : kDTypes) {
      const Layout layout = Layout::row_major(shape);
      Batch batch;
      ++turn;
      batch.add(dtype,
                turn % 5 < 2 ? rounded_values(layout.count(), turn) : normal_values(layout.count(), turn),
                layout, turn % 7 < 4 ? 0 : turn % 16);
      for (const int axis : {0, -1}) check_reductions(platform, first_of(batch), axis);
    }
  }
}

PLATFORM_TEST("Permuted tensors give logical indices along any set of axes", "[reduce]") {
  const Shape shape{3, 37, 2, 16};
  Shape order{0, 1, 2, 3};
  int turn = 0;
  do {
    Batch batch;
    batch.add(kDTypes[turn % kDTypes.size()], rounded_values(3 * 37 * 2 * 16, turn), permuted(shape, order));
    for (unsigned mask = 15 - turn % 2 * 2; mask < 16; mask -= 1 + turn % 3) {
      check_reductions(platform, first_of(batch), axes_in(mask, 4));
    }
    check_reductions(platform, first_of(batch), kAllAxes);
    ++turn;
  } while (std::ranges::next_permutation(order).found);
}

PLATFORM_TEST("Reductions take rank 8, gaps, overlaps, and zero and negative strides", "[reduce]") {
  const std::vector<Layout> layouts{permuted({3, 4, 2, 5, 3, 2, 4, 6}, {7, 2, 5, 0, 3, 6, 1, 4}),
                                    {3, {20, 30, 40}, {-3000, 90, 2}},
                                    {3, {50, 20, 3}, {4096, 64, 1}},
                                    {2, {300, 50}, {-1, -300}},
                                    {3, {40, 300, 5}, {1, 0, 40}},
                                    {2, {300, 70}, {0, 0}},
                                    {2, {400, 64}, {3, 1}},
                                    {2, {3, 5000}, {1, 101}}};
  int turn = 0;
  for (const Layout& layout : layouts) {
    for (const unsigned mask : {0b1U, 0b10U, 0b10101101U, 0b01010110U, 0xFFU}) {
      Batch batch;
      ++turn;
      batch.add(kDTypes[turn % kDTypes.size()], rounded_values(layout.count(), turn), layout, turn % 4);
      check_reductions(platform, first_of(batch), axes_in(mask, layout.rank));
    }
  }
}

PLATFORM_TEST("Reductions of random tensors match the reference", "[reduce]") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 engine(seed);
    const Batch batch = random_batch(seed);
    for (const ScanInput& input : batch.inputs()) {
      check_reductions(platform, input.view, axes_in(engine(), input.view.layout.rank));
    }
  }
}

PLATFORM_TEST("Long axes are split, and give the same bits each time", "[reduce]") {
  for (const Layout& layout :
       {Layout::row_major({3, 200003}), Layout::row_major({2003, 301}), permuted({777, 801}, {1, 0})}) {
    Batch batch;
    batch.add(DType::bfloat16, normal_values(layout.count(), 5, 100, 1), layout);
    const TensorView placed = place(platform, first_of(batch));
    for (const Axes& axes : {Axes(kAllAxes), Axes(layout.shape[0] == 3 ? 1 : 0)}) {
      check_reductions(platform, first_of(batch), axes);
      const Figures once = figures_along(platform, placed, axes, {.threads = 1});
      for (const int threads : {2, 5})
        CHECK(figures_along(platform, placed, axes, {.threads = threads}) == once);
    }
    CHECK((reduction_scratch_bytes(placed, kAllAxes) > 0) == platform.device().is_cuda());
  }
}

// Overlapping windows give many long rows in little memory, and each block several of them.
PLATFORM_TEST("Each of many rows gets its own result", "[reduce]") {
  constexpr std::int64_t kRows = 9001;
  constexpr std::int64_t kLength = 4100;
  std::vector<double> rising(kRows + kLength);
  std::iota(rising.begin(), rising.end(), 0);
  const TensorView windows = place(platform, {rising.data(), DType::float64, {2, {kRows, kLength}, {1, 1}}});
  CHECK(search_along(platform, argmax, windows, 1).indices == Shape(kRows, kLength - 1));
  const Values means = figures_along(platform, windows, 1, {{kMean}})[kMean];
  CHECK(std::ranges::equal(means, std::span(rising).first(kRows), [](double mean, double first) {
    return is_near(mean, first + (kLength - 1) / 2.0, 1e-12);
  }));
}

PLATFORM_TEST("Empty tensors and scalars reduce as in NumPy", "[reduce]") {
  Batch batch;
  batch.add(DType::float32, {}, Layout::row_major({0, 3})).add(DType::float16, {7}, Layout{});
  for (const Axes& axes : {Axes(kAllAxes), Axes(0), Axes(1)})
    check_reductions(platform, first_of(batch), axes);
  CHECK(search_along(platform, argmax, place(platform, first_of(batch)), 1).indices.empty());
  check_reductions(platform, batch.inputs()[1].view, kAllAxes);
}

PLATFORM_TEST("The partials of shards merge into the whole's statistics", "[reduce]") {
  constexpr std::int64_t kColumns = 40;
  const Shape starts{0, 1, 1, 300, 1000};  // the second shard is empty
  for (const DType dtype : {DType::float32, DType::float64}) {
    Values values =
        normal_values(1000 * kColumns, 6, range_of(dtype).largest / 4, range_of(dtype).largest * 1e-6);
    std::fill_n(values.begin(), kColumns / 2, range_of(dtype).smallest);
    values[5 * kColumns + 1] = kNan;
    values[5 * kColumns + 2] = values[900 * kColumns + 3] = kInf;
    values[3] = -kInf;
    Batch batch;
    const TensorView whole =
        place(platform, first_of(batch.add(dtype, values, Layout::row_major({1000, kColumns}))));
    const auto partials = allocate<Statistics>(platform, 4 * kColumns);
    for (std::size_t shard = 0; shard < 4; ++shard) {
      TensorView view = whole;
      view.data = static_cast<const std::byte*>(view.data) + starts[shard] * kColumns * size_of(dtype);
      view.layout.shape[0] = starts[shard + 1] - starts[shard];
      statistics(view, 0, {.partials = partials.subspan(shard * kColumns, kColumns)},
                 platform.context(reduction_scratch_bytes(view, 0)));
    }
    const FigureBuffers merged(platform, Layout::row_major({kColumns}), {.correction = 1});
    merge_statistics({partials, 4, platform.device()}, merged.outputs, platform.context());
    check_figures(merged.read(), first_of(batch), 0, 1);
  }
}

PLATFORM_TEST("Reductions replay in a graph", "[reduce]") {
  const auto input = allocate<float>(platform, 100000);
  platform.copy(input.data(), std::vector<float>(input.size()).data(), input.size_bytes());
  const TensorView view{input.data(), DType::float32, Layout::row_major({100000}), platform.device()};
  const Context context = platform.context(reduction_scratch_bytes(view, 0));
  const auto index = allocate<std::int64_t>(platform, 1);
  const FigureBuffers figures(platform, {}, {{kMean}});
  const auto replay = platform.capture([&] {
    argmax(view, 0, {index}, context);
    statistics(view, 0, figures.outputs, context);
  });
  double sum = 0;
  for (const int peak : {70000, 80000, 99999}) {
    platform.set(&input[peak], static_cast<float>(peak));
    sum += peak;
    replay();
    CHECK(platform.get(index.data()) == peak);
    CHECK(is_near(figures.read()[kMean][0], sum / 100000, 1e-6));
  }
}

PLATFORM_TEST("Reductions count past 2^32 elements", "[reduce][large]") {
  constexpr std::int64_t kCount = (std::int64_t{1} << 32) + 1;
  const auto elements = allocate<std::uint8_t>(platform, kCount);  // all equal, and negative
  const double usual = decode(static_cast<int>(Platform::kStale), DType::float8_e5m2);
  TensorView view{elements.data(), DType::float8_e5m2, Layout::row_major({kCount}), platform.device()};
  platform.set<std::uint8_t>(&elements.back(), encode(1, view.dtype));
  CHECK(search_along(platform, argmax, view, 0).indices == Shape{kCount - 1});
  CHECK(is_near(figures_along(platform, view, 0, {{kVariance}, 1})[kVariance][0],
                (1 - usual) * (1 - usual) / kCount, 1e-5));
  platform.set<std::uint8_t>(&elements.back(), encode(kNan, view.dtype));
  view.layout = Layout::row_major({kCount / 641, 641});
  CHECK(search_along(platform, argmin, view, 0).indices.back() == kCount / 641 - 1);
}

}  // namespace
}  // namespace monitor::test
