// How figures are freed of the loss scale, alike in verdicts and in records.
#pragma once

#include <limits>

#include "kernels/core/partial.hpp"

namespace monitor::model {

// A scale that has collapsed to 0 or is not finite cannot be divided out: figures then stay as stored.
MONITOR_HD inline double divisor_for(double loss_scale) {
  return loss_scale > 0 && loss_scale <= std::numeric_limits<double>::max() ? loss_scale : 1;
}

// NaN when an element is not finite or there is no gradient.
MONITOR_HD inline double unscaled_norm(const kernels::Totals& totals, double loss_scale) {
  if (totals.non_finite_count > 0 || totals.tensor_count == 0)
    return std::numeric_limits<double>::quiet_NaN();
  return totals.squares.norm(divisor_for(loss_scale));
}

}  // namespace monitor::model
