// Looking for NaNs and infinities in a list of tensors of any dtypes, and undoing a loss scale.
//
// The flag lies on the tensors' device, and is overwritten with 1 or 0. None of these synchronises or needs
// scratch memory. All throw std::invalid_argument before they write anything.
#pragma once

#include <optional>
#include <span>

#include "kernels/core/context.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::kernels {

void has_nan(std::span<const TensorView> tensors, const Flag& flag, const Context& context = {});
void has_nan_or_inf(std::span<const TensorView> tensors, const Flag& flag, const Context& context = {});

// Multiplies in place. The flag tells whether a product, as stored, is NaN or infinite: so it covers the
// inputs, the factor and an overflow of the scaling itself.
void unscale(std::span<const MutableView> tensors, const Scalar& factor, const Flag& flag,
             const Context& context = {});

struct Clipping {
  Scalar grad_norm;  // of all the gradients, unscaled, as a run's verdict has it. NaN clips nothing
  Scalar max_norm;
};

struct MasterOptions {
  Scalar loss_scale = 1;
  std::optional<Clipping> clipping;
  std::optional<Flag> flag;  // whether a master gradient is NaN or infinite
};

// master = gradient * min(1, max_norm / (grad_norm + 1e-6)) / loss_scale, rounded to the master's dtype. A
// gradient may be its own master.
void to_master_gradients(std::span<const TensorView> gradients, std::span<const MutableView> masters,
                         const MasterOptions& options, const Context& context = {});

}  // namespace monitor::kernels
