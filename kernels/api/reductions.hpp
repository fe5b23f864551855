// argmax, argmin and statistics along axes, with NumPy's results. docs/reductions.md has examples.
//
// An output lies on the input's device, is row-major, and has the input's shape without the reduced axes;
// axes of length 1 may be added or left out. All throw std::invalid_argument for a bad argument, before
// anything is written. On a GPU none allocates or waits.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>

#include "kernels/core/context.hpp"
#include "kernels/core/statistics.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

// All axes, for the whole tensor as one row-major sequence.
struct AllAxes {};
inline constexpr AllAxes kAllAxes;

// The axes to reduce: kAllAxes, 1, {0, 2, 3} or any range of integers. A negative one counts from the last.
class Axes {
 public:
  Axes(AllAxes) : all_(true) {}
  Axes(std::integral auto axis) { add(axis); }
  Axes(std::initializer_list<std::int64_t> axes) : Axes(std::span(axes)) {}
  template <std::ranges::range List>
    requires std::integral<std::ranges::range_value_t<List>>
  Axes(const List& axes) {
    for (const auto axis : axes) add(axis);
  }

  [[nodiscard]] bool is_all() const { return all_; }
  [[nodiscard]] std::span<const std::int64_t> list() const { return std::span(list_).first(count_); }

 private:
  void add(std::int64_t axis);

  std::array<std::int64_t, kMaxRank> list_{};
  std::size_t count_ = 0;
  bool all_ = false;
};

// The row-major layout of the outputs.
Layout reduced_layout(const Layout& input, const Axes& axes);

// Enough scratch memory for any reduction of this tensor along these axes; often 0, and always on the host.
// It depends on the dtype and layout alone, so `data` may be null.
std::size_t reduction_scratch_bytes(const TensorView& input, const Axes& axes);

// Only those that are given are written.
struct ExtremeOutputs {
  std::optional<std::span<std::int64_t>> indices;
  std::optional<MutableView> values;  // of the input's dtype: the elements at those indices, bit for bit
};

// A NaN wins, and the lowest index wins a tie. Along several axes, an index is row-major among those. None of
// them may be empty.
void argmax(const TensorView& input, const Axes& axes, const ExtremeOutputs& outputs,
            const Context& context = {});
void argmin(const TensorView& input, const Axes& axes, const ExtremeOutputs& outputs,
            const Context& context = {});

// Only those that are given are written, each as float64 or float32. A figure that does not exist is NaN.
struct StatisticsOutputs {
  std::optional<MutableView> mean, variance, std, skewness, kurtosis, min, max;  // the excess kurtosis
  std::optional<std::span<Statistics>> partials;
  double correction = 0;  // taken off the count for the variance and std, as NumPy's ddof
};

// One pass. The mean, variance and std alone take a faster one than the rest.
void statistics(const TensorView& input, const Axes& axes, const StatisticsOutputs& outputs,
                const Context& context = {});

// The partials of each shard in turn, as statistics() wrote them.
struct Shards {
  std::span<const Statistics> partials;
  std::size_t count = 0;
  Device device;
};

// The statistics of all shards together. Each output has one element for each partial of a shard, in any
// shape.
void merge_statistics(const Shards& shards, const StatisticsOutputs& outputs, const Context& context = {});

}  // namespace monitor::kernels
