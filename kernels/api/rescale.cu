// The ready-made assignments. A build without CUDA compiles this file as C++.
#include <limits>
#include <vector>

#include "kernels/api/arguments.hpp"
#include "kernels/api/assign.hpp"
#include "kernels/api/checks.hpp"
#include "kernels/core/overlap.hpp"

namespace monitor::kernels {
namespace {

constexpr double kNormEpsilon = 1e-6;  // as in PyTorch's clip_grad_norm_

}  // namespace

void unscale(std::span<const MutableView> tensors, const Scalar& factor, const Flag& flag,
             const Context& context) {
  // An element that a zero stride repeats is scaled once.
  std::vector<MutableView> stored;
  for (std::size_t place = 0; place < tensors.size(); ++place) {
    if (!has_repeats(tensors[place].layout)) continue;
    if (stored.empty()) stored.assign(tensors.begin(), tensors.end());
    stored[place].layout = without_repeats(stored[place].layout);
  }
  if (!stored.empty()) tensors = stored;
  evaluate(lazy_assign(tensors, lazy(tensors) * factor), flag, context);
}

void to_master_gradients(std::span<const TensorView> gradients, std::span<const MutableView> masters,
                         const MasterOptions& options, const Context& context) {
  const auto [grad_norm, max_norm] =
      options.clipping.value_or(Clipping{0, std::numeric_limits<double>::infinity()});
  if (!max_norm.in_memory && !(max_norm.number >= 0)) refuse({"max_norm"}, "it is negative or NaN");
  const auto ratio = max_norm / (lazy(grad_norm) + kNormEpsilon);
  const auto factor = select(ratio < 1, ratio, 1) / options.loss_scale;
  evaluate(lazy_assign(masters, gradients * factor), options.flag, context);
}

}  // namespace monitor::kernels
