// The finished figures of a tensor's finite elements. One that does not exist is empty.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/core/partial.hpp"

namespace monitor::kernels {

struct Figures {
  std::optional<std::uint64_t> first_non_finite, argmin, argmax, abs_argmax;
  std::optional<double> min, max, abs_max;
  std::optional<double> mean, variance, std, skewness, kurtosis;  // population forms, excess kurtosis
  std::optional<double> l1_norm, l2_norm;  // 0 for an empty tensor, empty where no element is finite

  bool operator==(const Figures&) const = default;
};

// The figures of the stored values divided by `scale`, which must be positive.
Figures figures_of(const Partial& partial, double scale = 1);

}  // namespace monitor::kernels
