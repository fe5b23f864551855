#include "tests/kernels/reduce_check.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

namespace monitor::test {
namespace {

using namespace kernels;

constexpr std::array kMembers{&StatisticsOutputs::mean,     &StatisticsOutputs::variance,
                              &StatisticsOutputs::std,      &StatisticsOutputs::skewness,
                              &StatisticsOutputs::kurtosis, &StatisticsOutputs::min,
                              &StatisticsOutputs::max};

// The elements of each result, in row-major order.
std::vector<TensorView> slices_of(const TensorView& view, const Axes& axes) {
  Layout kept;
  Layout reduced;
  for (int axis = 0; axis < view.layout.rank; ++axis) {
    const auto names_it = [&](std::int64_t given) {
      return given == axis || given + view.layout.rank == axis;
    };
    Layout& side = axes.is_all() || std::ranges::any_of(axes.list(), names_it) ? reduced : kept;
    side.shape[side.rank] = view.layout.shape[axis];
    side.strides[side.rank++] = view.layout.strides[axis];
  }
  std::vector<TensorView> slices;
  for_each_offset(kept, [&](std::int64_t offset) {
    const std::int64_t bytes = reduced.count() > 0 ? offset * size_of(view.dtype) : 0;
    slices.push_back({static_cast<const std::byte*>(view.data) + bytes, view.dtype, reduced});
  });
  return slices;
}

struct Expected {
  long double value = kNan;
  long double margin = 0;
};

// NumPy's figures, from the reference's figures of the finite elements.
std::array<Expected, kFigureCount> expected_figures(const Reference& right, DType dtype, double correction) {
  std::array<Expected, kFigureCount> figures;
  if (right.count == 0 || right.nan_count > 0) return figures;
  figures[kMin] = {right.neg_inf_count > 0 ? -kInf : right.min.value_or(kInf)};
  figures[kMax] = {right.pos_inf_count > 0 ? kInf : right.max.value_or(-kInf)};
  if (right.finite_count < right.count) {
    figures[kMean] = {(right.pos_inf_count > 0 ? kInf : 0) - (right.neg_inf_count > 0 ? kInf : 0)};
    return figures;
  }
  const Tolerances within = tolerances_for(dtype);
  const auto count = static_cast<long double>(right.count);
  const long double variance = right.variance * count / std::max(count - correction, 0.0L);
  figures[kMean] = {right.mean, within.mean * std::sqrt(right.sum_of_squares / count)};
  figures[kVariance] = {variance, within.variance * variance};
  figures[kStd] = {std::sqrt(variance), within.variance / 2 * std::sqrt(variance)};
  if (right.min == right.max) return figures;
  figures[kSkewness] = {right.skewness, within.shape * std::max(1.0L, std::abs(right.skewness))};
  figures[kKurtosis] = {right.kurtosis, within.shape * std::max(1.0L, std::abs(right.kurtosis))};
  return figures;
}

bool agrees(double found, const Expected& right) {
  if (std::isnan(right.value)) return std::isnan(found);
  if (right.margin == 0 || std::isinf(right.value)) return found == right.value;
  return is_near(found, right.value, 1, right.margin);
}

void check_result(const Figures& found, std::size_t result, const Reference& right, DType dtype,
                  double correction) {
  const auto expected = expected_figures(right, dtype, correction);
  for (int figure = 0; figure < kFigureCount; ++figure) {
    if (found[figure].empty() || agrees(found[figure].at(result), expected[figure])) continue;
    FAIL("figure " << figure << " of result " << result << " is " << found[figure][result] << ", expected "
                   << expected[figure].value << " within " << expected[figure].margin << ", off by "
                   << found[figure][result] - expected[figure].value);
  }
}

void check_extreme(const Extremes& found, std::size_t result, const TensorView& slice, const Values& values,
                   int sign) {
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < std::ssize(values) && !std::isnan(values[best]); ++i) {
    if (std::isnan(values[i]) || sign * values[i] > sign * values[best]) best = i;
  }
  const int size = size_of(slice.dtype);
  const auto* element = static_cast<const std::byte*>(slice.data) + slice.layout.offset_of(best) * size;
  if (found.indices.at(result) != best || std::memcmp(&found.values.at(result * size), element, size) != 0) {
    FAIL((sign > 0 ? "argmax " : "argmin ") << result << " is " << found.indices[result] << ", expected "
                                            << best << " and the bits of " << values[best]);
  }
}

std::string description_of(const TensorView& view, const Axes& axes) {
  std::string text(name_of(view.dtype));
  for (int axis = 0; axis < view.layout.rank; ++axis) {
    text += " " + std::to_string(view.layout.shape[axis]) + ":" + std::to_string(view.layout.strides[axis]);
  }
  text += axes.is_all() ? " as a whole" : " along";
  for (const std::int64_t axis : axes.list()) text += " " + std::to_string(axis);
  return text;
}

}  // namespace

TensorView place(Platform& platform, const TensorView& on_host) {
  const auto [begin, end] = *byte_extent(on_host.layout, on_host.dtype);
  const auto* first = static_cast<const std::byte*>(on_host.data);
  return platform.place({first + begin, first + end}, {on_host})[0];
}

FigureBuffers::FigureBuffers(Platform& platform, const Layout& shape, const Request& request)
    : outputs{.correction = request.correction}, platform_(platform), request_(request) {
  for (const Figure figure : request.figures) {
    outputs.*kMembers[figure] = MutableView{platform.allocate(shape.count() * size_of(request.dtype)).data(),
                                            request.dtype, shape, platform.device()};
  }
}

Figures FigureBuffers::read() const {
  Figures figures;
  for (const Figure figure : request_.figures) {
    const MutableView& view = *(outputs.*kMembers[figure]);
    if (view.dtype == DType::float64) {
      figures[figure] = fetch(platform_, std::span(static_cast<double*>(view.data), view.layout.count()));
    } else {
      const auto narrow = fetch(platform_, std::span(static_cast<float*>(view.data), view.layout.count()));
      figures[figure].assign(narrow.begin(), narrow.end());
    }
  }
  return figures;
}

Figures figures_along(Platform& platform, const TensorView& view, const Axes& axes, const Request& request) {
  const FigureBuffers buffers(platform, reduced_layout(view.layout, axes), request);
  Context context = platform.context(reduction_scratch_bytes(view, axes));
  context.threads = request.threads;
  statistics(view, axes, buffers.outputs, context);
  return buffers.read();
}

Extremes search_along(Platform& platform, decltype(argmax)& search, const TensorView& view,
                      const Axes& axes) {
  const Layout shape = reduced_layout(view.layout, axes);
  const auto indices = allocate<std::int64_t>(platform, shape.count());
  const auto values = platform.allocate(shape.count() * size_of(view.dtype));
  search(view, axes, {indices, MutableView{values.data(), view.dtype, shape, view.device}},
         platform.context(reduction_scratch_bytes(view, axes)));
  return {fetch(platform, indices), platform.read(values)};
}

void check_figures(const Figures& found, const TensorView& on_host, const Axes& axes, double correction) {
  INFO(description_of(on_host, axes));
  std::size_t result = 0;
  for (const TensorView& slice : slices_of(on_host, axes)) {
    check_result(found, result++, reference_for(slice), on_host.dtype, correction);
  }
  CHECK(std::ranges::max(found, {}, &Values::size).size() == result);
}

void check_reductions(Platform& platform, const TensorView& on_host, const Axes& axes) {
  INFO(description_of(on_host, axes));
  const TensorView placed = place(platform, on_host);
  const std::vector<TensorView> slices = slices_of(on_host, axes);
  const Figures all = figures_along(platform, placed, axes);
  const Figures spread = figures_along(platform, placed, axes, {{kMean, kVariance, kStd}, 1});
  const Figures range = figures_along(platform, placed, axes, {{kMin, kMax}});
  const bool searchable = on_host.layout.count() > 0;
  const Extremes largest = searchable ? search_along(platform, argmax, placed, axes) : Extremes{};
  const Extremes smallest = searchable ? search_along(platform, argmin, placed, axes) : Extremes{};
  REQUIRE(all[kMean].size() == slices.size());
  for (std::size_t result = 0; result < slices.size(); ++result) {
    const Reference right = reference_for(slices[result]);
    check_result(all, result, right, on_host.dtype, 0);
    check_result(spread, result, right, on_host.dtype, 1);
    check_result(range, result, right, on_host.dtype, 0);
    if (!searchable) continue;
    const Values values = values_of(slices[result]);
    check_extreme(largest, result, slices[result], values, 1);
    check_extreme(smallest, result, slices[result], values, -1);
  }
}

}  // namespace monitor::test
