#include "kernels/api/reductions.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "kernels/api/arguments.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/overlap.hpp"
#include "kernels/cpu/reduce/reduce.hpp"
#if MONITOR_WITH_CUDA
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/reduce/reduce.hpp"
#endif

namespace monitor::kernels {
namespace {

constexpr Subject kInput{"the input"};

AxisSet set_of(const Axes& axes, const Layout& layout) {
  AxisSet set;
  if (axes.is_all()) return set.set();
  for (const std::int64_t axis : axes.list()) {
    if (axis < -layout.rank || axis >= layout.rank) {
      refuse({"the axes"}, formatted("a tensor of rank {} has no axis {}", layout.rank, axis));
    }
    const std::int64_t place = axis < 0 ? axis + layout.rank : axis;
    if (set[place]) refuse({"the axes"}, formatted("axis {} is given twice", place));
    set[place] = true;
  }
  return set;
}

std::array<std::int64_t, kMaxRank> shape_without_ones(const Layout& layout) {
  std::array<std::int64_t, kMaxRank> shape{};
  std::ranges::fill(
      std::ranges::remove_copy(std::span(layout.shape).first(layout.rank), shape.begin(), 1).out, shape.end(),
      1);
  return shape;
}

// Checks the outputs of one call against its results, and against each other.
class OutputChecker {
 public:
  // Without a shape, an output may have any that holds `count` elements.
  OutputChecker(const TensorView& input, const Subject& name, std::uint64_t count,
                const std::optional<Layout>& shape)
      : device_(input.device), count_(count), shape_(shape) {
    claim(input, name);
  }

  // Nothing else may overlap these bytes.
  void claim(const void* first, std::uint64_t bytes, const Subject& subject) {
    claim({first, DType::float8_e5m2, {1, {static_cast<std::int64_t>(bytes)}, {1}}}, subject);
  }

  void* view(const MutableView& output, const Subject& subject) {
    check_view(output, device_, subject);
    if (shape_ && shape_without_ones(output.layout) != shape_without_ones(*shape_)) {
      refuse(subject, formatted("its shape is {}, and the result's is {}", shape_text(output.layout),
                                shape_text(*shape_)));
    }
    if (!output.layout.is_contiguous()) refuse(subject, "it is not row-major and dense");
    return array(output.data, output.layout.count(), size_of(output.dtype), size_of(output.dtype), subject);
  }

  template <typename T>
  T* list(const std::optional<std::span<T>>& output, const Subject& subject) {
    return output ? static_cast<T*>(array(output->data(), output->size(), sizeof(T), alignof(T), subject))
                  : nullptr;
  }

  FigureArray figures(const std::optional<MutableView>& output, const Subject& subject) {
    if (!output) return {};
    void* data = view(*output, subject);
    if (output->dtype != DType::float64 && output->dtype != DType::float32) {
      refuse(subject, formatted("it is {}, and must be float64 or float32", name_of(output->dtype)));
    }
    return {data, output->dtype == DType::float64};
  }

  void check_any_given() const {
    if (!any_given_) refuse({"the outputs"}, "none is given");
  }

 private:
  struct Claim {
    TensorView view;
    std::string_view name;
  };

  void claim(const TensorView& view, const Subject& subject) {
    if (view.layout.count() == 0) return;
    for (const Claim& other : std::span(claims_).first(claim_count_)) {
      if (may_overlap(other.view, view)) refuse(subject, formatted("it overlaps {}", other.name));
    }
    claims_.at(claim_count_++) = {view, subject.name};
  }

  void* array(void* data, std::uint64_t count, std::size_t size, std::size_t alignment,
              const Subject& subject) {
    if (count != count_)
      refuse(subject, formatted("it has {} elements, and the result has {}", count, count_));
    if (count > 0 && data == nullptr) refuse(subject, "it has elements but no address");
    if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
      refuse(subject, formatted("its address is not a multiple of {}", alignment));
    }
    claim(data, count * size, subject);
    any_given_ = true;
    return data;
  }

  Device device_;
  std::uint64_t count_;
  std::optional<Layout> shape_;
  std::array<Claim, 10> claims_{};  // the input, eight outputs and the scratch memory
  std::size_t claim_count_ = 0;
  bool any_given_ = false;
};

OutputChecker checker_for(const TensorView& input, const Axes& axes) {
  check_view(input, input.device, kInput);
  const Layout shape = reduced_layout(input.layout, axes);
  return {input, kInput, shape.count(), shape};
}

StatisticsGoal goal_of(const StatisticsOutputs& outputs, OutputChecker& checker) {
  if (!std::isfinite(outputs.correction)) refuse({"the correction"}, "it is not finite");
  const StatisticsGoal goal{.mean = checker.figures(outputs.mean, {"the mean"}),
                            .variance = checker.figures(outputs.variance, {"the variance"}),
                            .deviation = checker.figures(outputs.std, {"the std"}),
                            .skewness = checker.figures(outputs.skewness, {"the skewness"}),
                            .kurtosis = checker.figures(outputs.kurtosis, {"the kurtosis"}),
                            .min = checker.figures(outputs.min, {"the min"}),
                            .max = checker.figures(outputs.max, {"the max"}),
                            .partials = checker.list(outputs.partials, {"the list of partials"}),
                            .correction = outputs.correction};
  checker.check_any_given();
  return goal;
}

#if MONITOR_WITH_CUDA
template <typename Goal>
void run_on_gpu(const Reduction& reduction, const Goal& goal, Device device, OutputChecker& checker,
                const Context& context) {
  const cuda::reduce::Plan plan = cuda::reduce::plan_for(reduction);
  const std::size_t scratch_bytes = cuda::reduce::scratch_bytes<typename Goal::Partial>(plan);
  check_scratch(context, scratch_bytes);
  checker.claim(context.scratch.data(), scratch_bytes, {"the scratch memory"});
  const cuda::DeviceScope scope(device.cuda_index);
  cuda::reduce::run(plan, reduction.dtype, goal, context);
}
#endif

void search(const TensorView& input, const Axes& axes, bool smallest, const ExtremeOutputs& outputs,
            const Context& context) {
  OutputChecker checker = checker_for(input, axes);
  const AxisSet set = set_of(axes, input.layout);
  if (select_axes(input.layout, set).count() == 0) refuse(kInput, "an axis to search is empty");
  const ExtremeGoal goal{.smallest = smallest,
                         .value_bytes = size_of(input.dtype),
                         .indices = checker.list(outputs.indices, {"the list of indices"}),
                         .values = outputs.values ? checker.view(*outputs.values, {"the values"}) : nullptr};
  if (outputs.values && outputs.values->dtype != input.dtype) {
    refuse({"the values"},
           formatted("it is {}, and the input is {}", name_of(outputs.values->dtype), name_of(input.dtype)));
  }
  checker.check_any_given();
  if (input.layout.count() == 0) return;
  const Reduction reduction = Reduction::of(input, set, Indices::tracked);
#if MONITOR_WITH_CUDA
  if (input.device.is_cuda()) return run_on_gpu(reduction, goal, input.device, checker, context);
#endif
  cpu::reduce::run(reduction, goal, context.threads);
}

void merge_shards(const Shards& shards, std::uint64_t result_count, const StatisticsGoal& goal,
                  const Context& context) {
  if (result_count == 0) return;
#if MONITOR_WITH_CUDA
  if (shards.device.is_cuda()) {
    const cuda::DeviceScope scope(shards.device.cuda_index);
    return cuda::reduce::merge_partials(shards.partials.data(), shards.count, result_count, goal, context);
  }
#endif
  cpu::reduce::merge_partials(shards.partials.data(), shards.count, result_count, goal, context.threads);
}

}  // namespace

void Axes::add(std::int64_t axis) {
  if (count_ == kMaxRank) refuse({"the axes"}, formatted("there are more than {}", kMaxRank));
  list_[count_++] = axis;
}

Layout reduced_layout(const Layout& input, const Axes& axes) {
  if (const auto fault = fault_of({.layout = input})) refuse(kInput, *fault);
  const Layout kept = select_axes(input, ~set_of(axes, input));
  const Layout result = Layout::row_major(std::span(kept.shape).first(kept.rank));
  // The lengths of an empty tensor have no limit of their own.
  if (const auto fault = fault_of({.layout = result})) refuse({"the result"}, *fault);
  return result;
}

std::size_t reduction_scratch_bytes(const TensorView& input, const Axes& axes) {
  if (const auto fault = fault_of(input)) refuse(kInput, *fault);
  [[maybe_unused]] const AxisSet set = set_of(axes, input.layout);
#if MONITOR_WITH_CUDA
  if (input.device.is_cuda() && input.layout.count() > 0) {
    using cuda::reduce::plan_for, cuda::reduce::scratch_bytes;
    return std::max(scratch_bytes<Extreme>(plan_for(Reduction::of(input, set, Indices::tracked))),
                    scratch_bytes<Statistics>(plan_for(Reduction::of(input, set, Indices::ignored))));
  }
#endif
  return 0;
}

void argmax(const TensorView& input, const Axes& axes, const ExtremeOutputs& outputs,
            const Context& context) {
  search(input, axes, false, outputs, context);
}

void argmin(const TensorView& input, const Axes& axes, const ExtremeOutputs& outputs,
            const Context& context) {
  search(input, axes, true, outputs, context);
}

void statistics(const TensorView& input, const Axes& axes, const StatisticsOutputs& outputs,
                const Context& context) {
  OutputChecker checker = checker_for(input, axes);
  const StatisticsGoal goal = goal_of(outputs, checker);
  if (input.layout.count() == 0) {
    return merge_shards({.device = input.device}, reduced_layout(input.layout, axes).count(), goal, context);
  }
  const Reduction reduction = Reduction::of(input, set_of(axes, input.layout), Indices::ignored);
#if MONITOR_WITH_CUDA
  if (input.device.is_cuda()) {
    return goal.spread_suffices()
               ? run_on_gpu(reduction, SpreadGoal::of(goal, static_cast<double>(reduction.reduced_count)),
                            input.device, checker, context)
               : run_on_gpu(reduction, goal, input.device, checker, context);
  }
#endif
  cpu::reduce::run(reduction, goal, context.threads);
}

void merge_statistics(const Shards& shards, const StatisticsOutputs& outputs, const Context& context) {
  constexpr Subject kShards{"the shards"};
  if (shards.count == 0 || shards.partials.size() % shards.count != 0) {
    refuse(kShards,
           formatted("{} partials do not divide into {} shards", shards.partials.size(), shards.count));
  }
  const TensorView as_doubles{
      shards.partials.data(), DType::float64,
      Layout::row_major({std::ssize(shards.partials), sizeof(Statistics) / sizeof(double)}), shards.device};
  check_view(as_doubles, shards.device, kShards);
  const std::uint64_t result_count = shards.partials.size() / shards.count;
  OutputChecker checker(as_doubles, kShards, result_count, std::nullopt);
  merge_shards(shards, result_count, goal_of(outputs, checker), context);
}

}  // namespace monitor::kernels
