// What would become of values in float16 or FP8 at some loss scale, from their histograms.
#pragma once

#include <array>
#include <optional>

#include "kernels/core/tensor_scan.hpp"

namespace monitor::model {

inline constexpr std::array kNarrowFormats{kernels::DType::float16, kernels::DType::float8_e5m2,
                                           kernels::DType::float8_e4m3};

// The magnitudes at which a format changes its behaviour, when it rounds to nearest.
struct FormatLimits {
  double vanishes = 0;  // up to here a value becomes 0: half the smallest subnormal
  double normal = 0;    // below this it loses precision
  double largest = 0;
  double overflows = 0;  // past this it is no longer finite: half a step above `largest`
};

FormatLimits limits_of(kernels::DType format);

// How many times a magnitude can double before it overflows; negative when it does already. Empty for 0.
std::optional<double> headroom(double magnitude, kernels::DType format);

// Adds up any number of tensors. The elements of a bin that a limit cuts count as evenly spread, so at a
// scale that is a power of two, only the bin with the overflow limit is estimated.
class RangeTally {
 public:
  explicit RangeTally(kernels::DType format) : format_(format), limits_(limits_of(format)) {}

  // The stored values times `factor`, which is the scale in question over the scale in force. A tensor whose
  // histogram was dropped counts only towards the headroom.
  void add(const kernels::TensorScan& tensor, double factor = 1);

  // Unscaled values, as readers get them, times `scale`. `abs_max` sharpens the outermost bins.
  void add(const kernels::Histogram& histogram, double scale, std::optional<double> abs_max = {});

  // Shares, from 0 to 1, of the finite non-zero elements. Empty when there are none.
  [[nodiscard]] std::optional<double> underflow() const { return share(vanishing_); }  // would become 0
  [[nodiscard]] std::optional<double> subnormal() const { return share(subnormal_); }  // would lose precision
  [[nodiscard]] std::optional<double> overflow() const { return share(overflowing_); }

  [[nodiscard]] std::optional<double> headroom() const { return model::headroom(largest_, format_); }

 private:
  void add_bin(double low, double high, std::uint64_t count);
  [[nodiscard]] std::optional<double> share(double part) const {
    return count_ > 0 ? std::optional(part / count_) : std::nullopt;
  }

  kernels::DType format_;
  FormatLimits limits_;
  double count_ = 0;
  double vanishing_ = 0;
  double subnormal_ = 0;
  double overflowing_ = 0;
  double largest_ = 0;
};

// The largest magnitude of a tensor's finite stored values, or 0.
inline double largest_of(const kernels::Partial& partial) {
  return std::max({-partial.min, partial.max, 0.0});
}

}  // namespace monitor::model
