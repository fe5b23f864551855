// Launching the kernels that assign.cuh makes of an expression.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "kernels/core/assign_pass.hpp"
#include "kernels/core/context.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::kernels::cuda {

struct AssignArguments {
  Routing routing;
  int tiles_per_block;
  float* flag;  // may be null
  std::array<Scalar, kMaxScalars> scalars;
};

// One program's kernels, for arithmetic in float32 and in float64.
struct AssignKernels {
  const void* narrow;
  const void* wide;
};

void assign(AssignKernels kernels, std::span<const AssignPass> passes, std::span<const Scalar> scalars,
            const std::optional<Flag>& flag, Device device, CUstream_st* stream);

}  // namespace monitor::kernels::cuda
