// Which tensors of a step are searched for damage. It takes a few operations on each tensor's partial.
#pragma once

#include "kernels/core/damage.hpp"
#include "kernels/core/partial.hpp"

namespace monitor::kernels {

inline constexpr std::uint32_t kMaxScreened = 1U << 16;
// In one step, over all tensors. It bounds the search's time, and lets every index have 32 bits.
inline constexpr std::uint32_t kMaxSearchedElements = 1U << 30;

// The greater goes first: non-finite tensors, from the one with the least part of it damaged, since that is
// nearest to the source; then risen ones, from the furthest past its limit. 0 is no suspect.
using Suspicion = std::uint64_t;
using Suspects = std::array<Suspicion, kMaxDamaged>;  // falling

MONITOR_HD constexpr std::uint32_t place_of(Suspicion suspicion) {
  return kMaxScreened - 1 - static_cast<std::uint32_t>(suspicion % kMaxScreened);
}

// What the screen and the search need of a partial.
struct Suspect {
  std::uint64_t count = 0;
  std::uint64_t non_finite_count = 0;
  Squares squares;

  MONITOR_HD static Suspect of(const Partial& partial) {
    return {partial.count, partial.non_finite_count(), partial.moments.squares()};
  }
};

// What earlier steps allow a tensor: three times the recent peak of its norm. Whoever scans keeps it, so it
// needs no daemon and holds however far the host is ahead. It starts as zeros.
class Limit {
 public:
  // Judges the tensor at `place`, and sets the limit for the next step.
  MONITOR_HD Suspicion screen(const Suspect& tensor, std::uint32_t place, bool in_totals) {
    if (tensor.count < 2 || tensor.count > kMaxSearchedElements) return 0;
    if (const std::uint64_t bad = tensor.non_finite_count; bad > 0) {
      const float spared = static_cast<float>(tensor.count) / static_cast<float>(bad);
      return bad < tensor.count ? suspicion(2, spared, place) : 0;  // else there is nowhere to point
    }
    const double square = tensor.squares.sum * tensor.squares.unit * tensor.squares.unit;
    if (!(square > 0 && square <= std::numeric_limits<double>::max())) return 0;

    const std::uint64_t owner = 2 * tensor.count + (in_totals ? 1 : 0);
    const double peak = owner == owner_ ? peak_ : square;
    owner_ = owner;
    peak_ = std::max(peak * (kFall * kFall), std::min(square, peak * (kRise * kRise)));
    if (square <= peak * (kMargin * kMargin)) return 0;
    return suspicion(1, static_cast<float>(std::min(square / peak, 1e38)), place);
  }

 private:
  static constexpr double kMargin = 3;
  // The peak's most change in a step. A spike does not hide the next, and a lasting rise is searched for a
  // few steps only.
  static constexpr double kRise = 1.25;
  static constexpr double kFall = 0.98;

  MONITOR_HD static Suspicion suspicion(std::uint64_t tier, float measure, std::uint32_t place) {
    return (tier << 32 | __builtin_bit_cast(std::uint32_t, measure)) * kMaxScreened +
           (kMaxScreened - 1 - place);
  }

  double peak_ = 0;          // squared
  std::uint64_t owner_ = 0;  // tells when another tensor has taken this place in the list
};

}  // namespace monitor::kernels
