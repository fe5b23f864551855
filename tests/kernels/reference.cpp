#include "tests/kernels/reference.hpp"

#include <cmath>
#include <vector>

namespace monitor::test {
namespace {

using kernels::DType;

void walk(const kernels::Layout& layout, int axis, std::int64_t offset,
          const std::function<void(std::int64_t)>& visit) {
  if (axis == layout.rank) {
    visit(offset);
    return;
  }
  for (std::int64_t i = 0; i < layout.shape[axis]; ++i) {
    walk(layout, axis + 1, offset + i * layout.strides[axis], visit);
  }
}

std::vector<double> values_of(const kernels::TensorView& view) {
  std::vector<double> values;
  for_each_offset(view.layout, [&](std::int64_t offset) {
    values.push_back(view.dtype == DType::float32
                         ? static_cast<const float*>(view.data)[offset]
                         : decode(static_cast<const std::uint16_t*>(view.data)[offset], view.dtype));
  });
  return values;
}

// Eight bins of equal width below 2^-126, then eight in each octave; negative values from 2048 on.
std::uint32_t bin_for(double value) {
  const double size = std::abs(value);
  int exponent = 0;
  const double fraction = std::frexp(size, &exponent);
  const int bin = size < 0x1p-126 ? static_cast<int>(size / 0x1p-129)
                                  : 8 * (exponent + 126) + static_cast<int>((fraction - 0.5) * 16);
  return value < 0 ? 2048 + bin : bin;
}

void add_non_finite(Reference& result, double value) {
  if (!result.first_non_finite) result.first_non_finite = result.count;
  if (std::isnan(value)) {
    ++result.nan_count;
  } else {
    ++(value > 0 ? result.pos_inf_count : result.neg_inf_count);
  }
}

void add_finite(Reference& result, double value, DType dtype) {
  const double size = std::abs(value);
  if (!result.min || value < *result.min) result.min = value, result.argmin = result.count;
  if (!result.max || value > *result.max) result.max = value, result.argmax = result.count;
  if (!result.abs_max || size > *result.abs_max) result.abs_max = size, result.abs_argmax = result.count;
  ++result.finite_count;
  result.l1_norm += size;
  result.sum_of_squares += static_cast<long double>(value) * value;
  if (value == 0) {
    ++result.zero_count;
    return;
  }
  if (size < (dtype == DType::float16 ? 0x1p-14 : 0x1p-126)) ++result.subnormal_count;
  ++result.bins[bin_for(value)];
}

void add_moments(Reference& result, const std::vector<double>& finite) {
  const auto count = static_cast<long double>(finite.size());
  for (const double value : finite) result.mean += value;
  result.mean /= count;
  long double third = 0;
  long double fourth = 0;
  for (const double value : finite) {
    const long double apart = value - result.mean;
    result.variance += apart * apart;
    third += apart * apart * apart;
    fourth += apart * apart * apart * apart;
  }
  result.variance /= count;
  result.skewness = third / count / std::pow(result.variance, 1.5L);
  result.kurtosis = fourth / count / (result.variance * result.variance) - 3;
}

}  // namespace

Reference reference_for(const kernels::TensorView& view) {
  std::vector<double> values = values_of(view);
  Reference result;
  for (const double value : values) {
    if (std::isfinite(value)) {
      add_finite(result, value, view.dtype);
    } else {
      add_non_finite(result, value);
    }
    ++result.count;
  }
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (!values.empty()) add_moments(result, values);
  return result;
}

void for_each_offset(const kernels::Layout& layout, const std::function<void(std::int64_t)>& visit) {
  walk(layout, 0, 0, visit);
}

double decode(std::uint16_t bits, DType dtype) {
  const int fraction_bits = dtype == DType::float16 ? 10 : 7;
  const int bias = dtype == DType::float16 ? 15 : 127;
  const int one = 1 << fraction_bits;
  const int fraction = bits % one;
  const int exponent = bits % 0x8000 / one;
  double size = std::ldexp(exponent == 0 ? 2 * fraction : one + fraction, exponent - bias - fraction_bits);
  if (exponent == 2 * bias + 1) size = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -size : size;
}

}  // namespace monitor::test
