// The right answers, worked out slowly: two passes in long double, with no formula, decoder or index
// arithmetic of the product.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "kernels/core/tensor_view.hpp"

namespace monitor::test {

struct Reference {
  std::uint64_t count = 0, nan_count = 0, pos_inf_count = 0, neg_inf_count = 0;
  std::uint64_t finite_count = 0, zero_count = 0, subnormal_count = 0;
  std::optional<std::uint64_t> first_non_finite, argmin, argmax, abs_argmax;
  std::optional<double> min, max, abs_max;
  long double mean = 0, variance = 0, skewness = 0, kurtosis = 0, l1_norm = 0, sum_of_squares = 0;
  std::map<std::uint32_t, std::uint64_t> bins;
};

Reference reference_for(const kernels::TensorView& view);

// Calls `visit` with each element's offset, in row-major order.
void for_each_offset(const kernels::Layout& layout, const std::function<void(std::int64_t)>& visit);

// In row-major order.
std::vector<double> values_of(const kernels::TensorView& view);

double decode(std::uint64_t bits, kernels::DType dtype);

// The nearest value's bits, ties to even. Too large a value becomes infinite, or NaN in float8_e4m3.
std::uint64_t encode(double value, kernels::DType dtype);

// The accuracy that is promised.
struct Tolerances {
  double norm, variance, mean, shape;
};

Tolerances tolerances_for(kernels::DType dtype);

// Whether the value exists and lies within `tolerance` times `scale` of `right`; by default, relative to it.
// Beyond the ends of float64's range, the value must be what `right` rounds to.
bool is_near(std::optional<double> value, long double right, long double tolerance,
             std::optional<long double> scale = {});

}  // namespace monitor::test
