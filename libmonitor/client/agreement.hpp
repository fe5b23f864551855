// How ranks reach one verdict: each spreads its totals over a few doubles, which the trainer's collective
// adds.
#pragma once

#include <monitor/monitor.h>

#include <cstdint>

#include "kernels/core/partial.hpp"

namespace monitor::client {

struct Reduction {
  monitor_reduce reduce = nullptr;
  void* context = nullptr;
  double* values = nullptr;
  int* result = nullptr;  // a failure is reported once the step has been published

  [[nodiscard]] MONITOR_HD bool is_wanted() const { return reduce != nullptr; }
  void run(void* stream) const { *result = reduce(context, values, MONITOR_REDUCE_COUNT, stream); }
};

// A plain sum of float64's squares could overflow or vanish, and a collective cannot rescale as it adds. So
// there is one sum for each of three fixed units, and a rank adds to the one nearest to its own unit.
inline constexpr int kSquareSums = MONITOR_REDUCE_COUNT - 2;

MONITOR_HD inline double unit_of_sum(int place) { return place == 0 ? 0x1p-700 : place == 1 ? 1 : 0x1p700; }

MONITOR_HD inline int sum_for_unit(double unit) { return unit < 0x1p-350 ? 0 : unit < 0x1p350 ? 1 : 2; }

MONITOR_HD inline void spread_totals(const kernels::Totals& totals, double* values) {
  const kernels::Squares squares = totals.squares;
  const int own = sum_for_unit(squares.unit);
  const double ratio = squares.unit * kernels::inverse_of_unit(unit_of_sum(own));
  for (int place = 0; place < kSquareSums; ++place)
    values[place] = place == own ? squares.sum * ratio * ratio : 0;
  values[kSquareSums] = static_cast<double>(totals.tensor_count);
  values[kSquareSums + 1] = static_cast<double>(totals.non_finite_count);
}

MONITOR_HD inline kernels::Totals gather_totals(const double* values) {
  kernels::Totals totals{.tensor_count = static_cast<std::uint64_t>(values[kSquareSums]),
                         .non_finite_count = static_cast<std::uint64_t>(values[kSquareSums + 1])};
  for (int place = 0; place < kSquareSums; ++place) {
    // In the unit of the sum's own size: merge() takes what has the smaller unit to be the smaller.
    const double root = std::sqrt(values[place]);
    if (root == 0) continue;
    const double unit = kernels::unit_for(root * unit_of_sum(place));
    const double ratio = unit_of_sum(place) * kernels::inverse_of_unit(unit);
    totals.squares = merge(totals.squares, {values[place] * ratio * ratio, unit});
  }
  return totals;
}

}  // namespace monitor::client
