// Tensors for the scan tests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "kernels/core/scan.hpp"

namespace monitor::test {

using Values = std::vector<double>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

// The smallest subnormal, the largest finite value, and the distance from 1 to the next value.
struct Range {
  double smallest, largest, epsilon;
};
Range range_of(kernels::DType dtype);

Values normal_values(std::size_t count, std::uint64_t seed, double mean = 0, double deviation = 1);

// A list of tensors in one block of memory. Every byte that is not an element's makes a NaN in every dtype,
// so a read outside a tensor shows in the result.
class Batch {
 public:
  // Rounds the values to the dtype. The tensor starts `misalignment` elements past a 256-byte boundary.
  Batch& add(kernels::DType dtype, const Values& values, int misalignment = 0);
  // Takes the values in row-major order.
  Batch& add(kernels::DType dtype, const Values& values, const kernels::Layout& layout, int misalignment = 0);
  Batch& leave_last_out_of_totals();

  [[nodiscard]] std::span<const std::byte> memory() const { return std::as_bytes(std::span(lines_)); }
  [[nodiscard]] std::vector<kernels::ScanInput> inputs() const;  // valid until the next add()
  [[nodiscard]] std::vector<kernels::TensorView> views() const;  // likewise

 private:
  struct alignas(256) Line {
    Line() { bytes.fill(std::byte{0xFF}); }
    std::array<std::byte, 256> bytes;
  };

  std::vector<Line> lines_;
  std::vector<kernels::ScanInput> inputs_;
  std::vector<std::int64_t> starts_;
};

// Dense and row-major half of the time; otherwise with its axes in any order, direction and spacing, 0 too.
kernels::Layout random_layout(std::span<const std::int64_t> shape, std::uint64_t seed);

// Up to a dozen tensors of any dtype, layout, magnitude and state of health.
Batch random_batch(std::uint64_t seed);

// Each value of float16, bfloat16, float8_e4m3 and float8_e5m2, once.
Batch every_narrow_value();

}  // namespace monitor::test
