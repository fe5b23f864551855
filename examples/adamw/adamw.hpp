// A fused AdamW for mixed precision, written with lazy assignment.
#pragma once

#include <span>

#include "kernels/core/context.hpp"
#include "kernels/core/scalar.hpp"

namespace adamw {

// A member of each for every parameter, in any dtypes and layouts.
struct Tensors {
  std::span<const monitor::kernels::MutableView> weights, means, squares;
  std::span<const monitor::kernels::TensorView> gradients;
};

struct Settings {
  int step = 1;
  double learning_rate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, weight_decay = 0.01;
  monitor::kernels::Scalar loss_scale = 1;
  monitor::kernels::Scalar skip = 0;  // such as a verdict's found_inf
};

void step(const Tensors& tensors, const Settings& settings, const monitor::kernels::Context& context);

}  // namespace adamw
