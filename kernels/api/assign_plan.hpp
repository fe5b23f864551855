// The part of an evaluation that does not depend on its formulas: checking it, and sorting its tensors into
// passes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/api/expression.hpp"
#include "kernels/core/assign_pass.hpp"

namespace monitor::kernels {

struct AssignRequest {
  std::span<const Operand> targets;
  std::span<const int> source_counts;  // of each assignment
  std::span<const Operand> sources;
  std::span<const Scalar> scalars;
  std::optional<Flag> flag;
};

struct AssignPlan {
  Device device;
  std::vector<AssignPass> passes;
};

// Throws std::invalid_argument. `can_launch` is whether the formulas were compiled for a GPU.
AssignPlan plan_assignments(const AssignRequest& request, bool can_launch);

// The flag as a tensor, once it has passed the checks for one.
TensorView checked_view_of(const Flag& flag, Device device);

}  // namespace monitor::kernels
