#pragma once

#include <span>

#include "kernels/core/context.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::test {

inline constexpr int kOperationResults = 7;

// Uses every operation of the expressions. nvcc compiles it, apart from the tests.
void assign_every_operation(std::span<const kernels::MutableView> results, const kernels::TensorView& first,
                            const kernels::TensorView& second, const kernels::Scalar& limit,
                            const kernels::Context& context);

}  // namespace monitor::test
