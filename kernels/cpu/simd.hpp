// The vector loops of the scan. Each works on one block, which stays in the L1 cache between them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/core/partial.hpp"
#include "kernels/cpu/scan.hpp"
#include "kernels/cpu/tally.hpp"

namespace monitor::kernels::cpu {

inline constexpr std::size_t kBlockElements = 2048;
inline constexpr std::size_t kMaxLanes = 16;  // a loop may write up to a vector past its results

// Of (x * scale - origin), for the scale and origin that a loop is given.
struct BlockSums {
  PowerSums powers;
  double l1_norm = 0;
};

struct Survey {
  BlockSums sums;  // l1_norm is not finite if an element is not, and the rest is then meaningless
  double min = 0;
  double max = 0;
  std::size_t below_normal = 0;  // the zeros and subnormals, counted for float64 only
};

// What a survey does on the side, with the units that its sums leave idle.
struct Chores {
  std::uint32_t* bins;     // takes each value's bin
  Tally* tally;            // if given, takes the bins that are overwritten
  std::uintptr_t ahead;    // memory to prefetch,
  std::size_t ahead_step;  // this many bytes of it for each value
};

struct NonFiniteCounts {
  std::size_t nan = 0;
  std::size_t pos_inf = 0;
  std::size_t neg_inf = 0;
};

// A search that finds nothing gives `count`.
template <typename Real>
struct Loops {
  // Sums about zero, in Real for a few terms at a time. Its sums may overflow, underflow or cancel.
  Survey (*survey)(const Real* values, std::size_t count, Real scale, const Chores& chores);
  // Sums in float64 throughout.
  BlockSums (*sum)(const Real* values, std::size_t count, double scale, double origin);
  NonFiniteCounts (*keep_finite)(const Real* values, std::size_t count, Real* out);
  std::size_t (*find)(const Real* values, std::size_t count, Real wanted);
  std::size_t (*find_non_finite)(const Real* values, std::size_t count);
};

struct Simd : Loops<float>, Loops<double> {
  void (*widen)(const void* values, DType dtype, std::size_t count, float* out);
};

const Simd& simd_for(InstructionSet widest);

}  // namespace monitor::kernels::cpu
