#include "kernels/core/figures.hpp"

#include <cmath>

namespace monitor::kernels {

Figures figures_of(const Partial& partial, double scale) {
  Figures figures;
  if (partial.first_non_finite != kNoIndex) figures.first_non_finite = partial.first_non_finite;
  if (partial.count == 0) figures.l1_norm = figures.l2_norm = 0;
  const Moments& moments = partial.moments;
  if (moments.count == 0) return figures;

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
  figures.l2_norm = std::sqrt(moments.sum_of_squares()) / scale;

  const double variance = moments.m2 / moments.count;
  figures.mean = moments.mean / scale;
  figures.variance = variance / scale / scale;
  figures.std = std::sqrt(variance) / scale;
  if (variance > 0) {
    figures.skewness = moments.m3 / moments.m2 / std::sqrt(variance);
    figures.kurtosis = moments.m4 / moments.m2 / variance - 3;
  }
  return figures;
}

}  // namespace monitor::kernels
