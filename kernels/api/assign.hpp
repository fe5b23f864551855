// Fused assignment: several element-wise assignments in one pass over memory.
//
//   const auto w = lazy(weights), m = lazy(momenta);  // each a MutableView, or a list of them
//   evaluate(lazy_assign(m, 0.9 * m + gradients), lazy_assign(w, w - rate * m), context);
#pragma once

#include <optional>
#include <tuple>

#include "kernels/api/assign_plan.hpp"
#include "kernels/core/context.hpp"
#include "kernels/cpu/assign.hpp"

#ifdef __CUDACC__
#include "kernels/cuda/assign.cuh"
#endif

namespace monitor::kernels {

template <typename Formula>
struct [[nodiscard("nothing happens until it is passed to evaluate()")]] Assignment {
  Operand target;
  Expression<Formula> value;
};

// The target is a MutableView, a list of them, or lazy() of either.
template <Term To, Term Value>
  requires std::same_as<std::remove_cvref_t<decltype(lazy(std::declval<To>()))>, Target>
Assignment<formula::Of<Value>> lazy_assign(To&& target, Value&& value) {
  return {lazy(target).tensors[0], lazy(value)};
}

// What follows differs between the compilers, and a program may use both.
#ifdef __CUDACC__
inline namespace for_host_and_cuda {
#else
inline namespace for_host {
#endif

template <typename... Formulas>
void evaluate_in_order(const std::optional<Flag>& flag, const Context& context,
                       const Assignment<Formulas>&... assignments) {
  using Program = formula::Sequence<Formulas...>;
  static_assert(Program::kSize <= kMaxAssignments && Program::kTensors <= kMaxSources &&
                    Program::kScalars <= kMaxScalars,
                "too much for one call to evaluate(): split it");
  const std::array targets{assignments.target...};
  const std::array source_counts{Formulas::kTensors...};
  const auto [sources, scalars] = formula::join<Program>(assignments.value...);
  const AssignRequest request{targets, source_counts, sources, scalars, flag};
#ifdef __CUDACC__
  const AssignPlan plan = plan_assignments(request, true);
  if (plan.device.is_cuda()) {
    cuda::assign(cuda::assign_kernels<Program>(), plan.passes, scalars, flag, plan.device, context.stream);
    return;
  }
#else
  const AssignPlan plan = plan_assignments(request, false);
#endif
  bool non_finite = false;
  for (const AssignPass& pass : plan.passes) {
    non_finite |= pass.routing.wide ? cpu::assign<Program, double>(pass, scalars, context.threads)
                                    : cpu::assign<Program, float>(pass, scalars, context.threads);
  }
  if (flag) *flag->address = non_finite ? 1 : 0;
}

// Makes the assignments in order at each element, so a later one reads what an earlier one has stored. The
// flag, if there is one, tells whether any stored value is NaN or infinite. Does not synchronise.
//
//   evaluate(assignments..., [flag], [context])
template <typename... Arguments>
void evaluate(const Arguments&... arguments) {
  constexpr std::size_t kFlags = (std::size_t{std::is_convertible_v<Arguments, std::optional<Flag>>} + ...);
  constexpr std::size_t kContexts = (std::size_t{std::is_same_v<Arguments, Context>} + ...);
  constexpr std::size_t kAssignments = sizeof...(Arguments) - kFlags - kContexts;
  static_assert(kAssignments > 0 && kFlags <= 1 && kContexts <= 1);
  const auto all = std::tie(arguments...);
  std::optional<Flag> flag;
  Context context;
  if constexpr (kFlags > 0) flag = std::get<kAssignments>(all);
  if constexpr (kContexts > 0) context = std::get<kAssignments + kFlags>(all);
  [&]<std::size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    evaluate_in_order(flag, context, std::get<kPlaces>(all)...);
  }(std::make_index_sequence<kAssignments>());
}

}  // inline namespace
}  // namespace monitor::kernels
