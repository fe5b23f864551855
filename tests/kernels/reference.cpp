#include "tests/kernels/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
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

// As IEEE 754 and the OCP's 8-bit specification give them.
struct Encoding {
  int bytes, fraction_bits, bias;
  std::uint64_t largest;
};

Encoding encoding_of(DType dtype) {
  constexpr std::array<Encoding, 6> kEncodings{{{4, 23, 127, 0x7F7FFFFF},
                                                {2, 10, 15, 0x7BFF},
                                                {2, 7, 127, 0x7F7F},
                                                {8, 52, 1023, 0x7FEFFFFFFFFFFFFF},
                                                {1, 3, 7, 0x7E},
                                                {1, 2, 15, 0x7B}}};
  return kEncodings.at(static_cast<int>(dtype));
}

// Eight bins of equal width below 2^-126, then eight in each octave; negative values from 2048 on.
std::uint32_t bin_for(double value) {
  const double size = std::min(std::abs(value), 0x1.Fp127);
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
  if (size < std::ldexp(1, 1 - encoding_of(dtype).bias)) ++result.subnormal_count;
  ++result.bins[bin_for(value)];
}

void add_moments(Reference& result, const std::vector<double>& finite) {
  const auto count = static_cast<long double>(finite.size());
  // The mean in two parts, since one long double cannot hold it closely enough for float64's last bits.
  long double rough = 0;
  for (const double value : finite) rough += value;
  const double near = std::clamp(static_cast<double>(rough / count), *result.min, *result.max);
  long double rest = 0;
  for (const long double value : finite) rest += value - near;
  rest /= count;
  result.mean = near + rest;
  long double third = 0;
  long double fourth = 0;
  for (const long double value : finite) {
    const long double apart = value - near - rest;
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

std::vector<double> values_of(const kernels::TensorView& view) {
  const int bytes = encoding_of(view.dtype).bytes;
  std::vector<double> values;
  for_each_offset(view.layout, [&](std::int64_t offset) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(view.data) + offset * bytes, bytes);
    values.push_back(decode(bits, view.dtype));
  });
  return values;
}

double decode(std::uint64_t bits, DType dtype) {
  const auto [bytes, fraction_bits, bias, largest] = encoding_of(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * bytes - 1);
  const std::uint64_t one = std::uint64_t{1} << fraction_bits;
  const std::uint64_t fraction = bits % one;
  const auto exponent = static_cast<int>(bits % sign / one);
  double size = std::ldexp(exponent == 0 ? 2 * fraction : one + fraction, exponent - bias - fraction_bits);
  if (bits % sign > largest) size = fraction == 0 ? INFINITY : NAN;
  return bits >= sign ? -size : size;
}

std::uint64_t encode(double value, DType dtype) {
  const auto [bytes, fraction_bits, bias, largest] = encoding_of(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * bytes - 1);
  std::uint64_t magnitude = std::isnan(value) ? sign - 1 : largest + 1;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const auto steps =
        static_cast<std::uint64_t>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    magnitude =
        std::min(magnitude, (static_cast<std::uint64_t>(exponent + bias - 1) << fraction_bits) + steps);
  }
  return std::signbit(value) ? sign + magnitude : magnitude;
}

Tolerances tolerances_for(DType dtype) {
  return dtype == DType::float64 ? Tolerances{1e-12, 1e-9, 1e-12, 1e-6} : Tolerances{1e-6, 1e-5, 1e-6, 1e-3};
}

bool is_near(std::optional<double> value, long double right, long double tolerance,
             std::optional<long double> scale) {
  if (!value) return false;
  using Limits = std::numeric_limits<double>;
  const long double margin =
      right == 0 && !scale ? 0 : tolerance * scale.value_or(std::abs(right)) + Limits::denorm_min();
  if (std::isinf(*value)) return (*value > 0 ? right : -right) + margin > Limits::max();
  return std::abs(*value - right) <= margin;
}

}  // namespace monitor::test
