// The vector loops of the scan. Each works on one block, which stays in the L1 cache between them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/core/partial.hpp"
#include "kernels/cpu/scan.hpp"
#include "kernels/cpu/tally.hpp"

namespace monitor::kernels::cpu {

inline constexpr std::size_t kBlockElements = 2048;
inline constexpr std::size_t kGroupElements = 16;  // a whole number of vectors in every instruction set

// In float64, where the fourth power of any float32 neither overflows nor underflows.
struct BlockSums {
  PowerSums powers;
  double l1_norm = 0;  // not finite exactly when an element is not, and the rest is then meaningless
  float min = 0;
  float max = 0;
};

struct NonFiniteCounts {
  std::size_t nan = 0;
  std::size_t pos_inf = 0;
  std::size_t neg_inf = 0;
};

// Every `count` is a multiple of kGroupElements. A search that finds nothing gives `count`.
struct Simd {
  void (*widen)(const void* values, DType dtype, std::size_t count, float* out);
  // Sums about the first value, and writes each value's bin. A tally, if given, takes the bins that are
  // overwritten: counting them keeps the integer units busy while the vector units sum.
  BlockSums (*sum)(const float* values, std::size_t count, std::uint16_t* bins, Tally* tally);
  NonFiniteCounts (*replace_non_finite)(const float* values, std::size_t count, float filler, float* out);
  std::size_t (*find)(const float* values, std::size_t count, float wanted);
  std::size_t (*find_finite)(const float* values, std::size_t count);
  std::size_t (*find_non_finite)(const float* values, std::size_t count);
};

const Simd& simd_for(InstructionSet widest);

}  // namespace monitor::kernels::cpu
