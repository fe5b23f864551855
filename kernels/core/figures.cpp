#include "kernels/core/figures.hpp"

#include <cmath>

namespace monitor::kernels {

Figures figures_of(const Partial& partial, double scale) {
  Figures figures;
  if (partial.first_non_finite != kNoIndex) figures.first_non_finite = partial.first_non_finite;
  if (partial.count == 0) figures.l1_norm = figures.l2_norm = 0;
  const Moments& moments = partial.moments;
  if (moments.count() == 0) return figures;

  figures.min = partial.min / scale;
  figures.max = partial.max / scale;
  figures.argmin = partial.argmin;
  figures.argmax = partial.argmax;
  const double below = std::abs(partial.min);
  const double above = std::abs(partial.max);
  const bool min_wins = below > above || (below == above && partial.argmin < partial.argmax);
  figures.abs_max = std::max(below, above) / scale;
  figures.abs_argmax = min_wins ? partial.argmin : partial.argmax;
  figures.l1_norm = partial.l1_norm / scale;
  figures.l2_norm = moments.squares().norm(scale);

  figures.mean = moments.mean(scale);
  figures.variance = moments.variance(0, scale);
  figures.std = moments.deviation(0, scale);
  if (const double skewness = moments.skewness(); !std::isnan(skewness)) {
    figures.skewness = skewness;
    figures.kurtosis = moments.kurtosis();
  }
  return figures;
}

}  // namespace monitor::kernels
