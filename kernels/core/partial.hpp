// What a scan knows about a tensor, or about a part of one, in a form that merges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/core/moments.hpp"

namespace monitor::kernels {

inline constexpr std::uint64_t kNoIndex = ~std::uint64_t{0};

// Describes the stored values. Indices are row-major in the logical shape.
struct Partial {
  std::uint64_t count = 0;
  std::uint64_t nan_count = 0;
  std::uint64_t pos_inf_count = 0;
  std::uint64_t neg_inf_count = 0;
  std::uint64_t zero_count = 0;
  std::uint64_t subnormal_count = 0;
  std::uint64_t first_non_finite = kNoIndex;
  // The rest covers the finite elements.
  std::uint64_t argmin = kNoIndex;
  std::uint64_t argmax = kNoIndex;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double l1_norm = 0;
  Moments moments;

  [[nodiscard]] MONITOR_HD std::uint64_t non_finite_count() const {
    return nan_count + pos_inf_count + neg_inf_count;
  }

  bool operator==(const Partial&) const = default;
};

// The part of a merge that concerns indices, for anything with these fields. The lowest wins a tie.
template <typename A, typename B>
MONITOR_HD void take_extremes(A& a, const B& b) {
  a.first_non_finite = std::min(a.first_non_finite, b.first_non_finite);
  if (b.min < a.min || (b.min == a.min && b.argmin < a.argmin)) {
    a.min = b.min;
    a.argmin = b.argmin;
  }
  if (b.max > a.max || (b.max == a.max && b.argmax < a.argmax)) {
    a.max = b.max;
    a.argmax = b.argmax;
  }
}

// Two disjoint parts together; their indices must count from the same element.
MONITOR_HD inline Partial merge(Partial a, const Partial& b) {
  a.count += b.count;
  a.nan_count += b.nan_count;
  a.pos_inf_count += b.pos_inf_count;
  a.neg_inf_count += b.neg_inf_count;
  a.zero_count += b.zero_count;
  a.subnormal_count += b.subnormal_count;
  take_extremes(a, b);
  a.l1_norm += b.l1_norm;
  a.moments = merge(a.moments, b.moments);
  return a;
}

// What a list of tensors adds up to. It is all that a verdict needs, and names the first damaged tensor.
struct Totals {
  std::uint64_t tensor_count = 0;  // those with at least one element
  std::uint64_t non_finite_count = 0;
  Squares squares;  // of the finite elements
  std::uint64_t bad_tensor_count = 0;
  std::uint64_t first_bad_tensor = kNoIndex;  // its place in the list
  std::uint64_t first_bad_count = 0;          // its non-finite elements
  std::uint64_t first_bad_index = kNoIndex;   // the first of those

  bool operator==(const Totals&) const = default;
};

MONITOR_HD inline Totals totals_of(const Partial& partial, std::uint64_t place, bool in_norm = true) {
  const std::uint64_t bad = partial.non_finite_count();
  return {.tensor_count = partial.count > 0 ? 1U : 0U,
          .non_finite_count = bad,
          .squares = in_norm ? partial.moments.squares() : Squares{},
          .bad_tensor_count = bad > 0 ? 1U : 0U,
          .first_bad_tensor = bad > 0 ? place : kNoIndex,
          .first_bad_count = bad,
          .first_bad_index = partial.first_non_finite};
}

MONITOR_HD inline Totals merge(const Totals& a, const Totals& b) {
  Totals sum = b.first_bad_tensor < a.first_bad_tensor ? b : a;
  sum.tensor_count = a.tensor_count + b.tensor_count;
  sum.non_finite_count = a.non_finite_count + b.non_finite_count;
  sum.squares = merge(a.squares, b.squares);
  sum.bad_tensor_count = a.bad_tensor_count + b.bad_tensor_count;
  return sum;
}

}  // namespace monitor::kernels
