// The vector loops of the reductions. They work on a panel: a table of float64 that stays in the cache, each
// of whose lanes (columns) holds elements of one result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.hpp"

namespace monitor::kernels::cpu::reduce {

inline constexpr std::size_t kLaneGroup = 8;  // a whole number of vectors in every instruction set
inline constexpr std::size_t kMostLanes = 256;

using Lanes = std::array<double, kMostLanes>;

// The loops round `lanes` up to a group, so a row must have that many values.
struct Panel {
  const double* values;
  std::size_t rows;
  std::size_t lanes;
  std::size_t pitch;
};

// Both are NaN in a lane that holds one.
struct Ranges {
  Lanes min, max;
};

// The greatest or least value of each lane, and its first row. A lane that holds a NaN gets NaN and row 0.
struct Bests {
  Lanes value, row;
};

// Of x * scale, about the origin. The caller sets those two.
struct LaneSums {
  Lanes scale, origin, s1, s2, s3, s4;
};

struct PanelLoops {
  void (*widen)(const std::byte* first, DType dtype, std::int64_t stride, std::size_t count, double* out);
  void (*find_ranges)(const Panel& panel, Ranges& ranges);
  void (*find_bests)(const Panel& panel, bool smallest, Bests& bests);
  // These two give the place of the first NaN, or else of the first greatest or least value. They need no
  // panel.
  std::size_t (*find_best_float)(const float* values, std::size_t count, bool smallest);
  std::size_t (*find_best_double)(const double* values, std::size_t count, bool smallest);
  void (*sum_to_squares)(const Panel& panel, LaneSums& sums);
  void (*sum_to_fourth_powers)(const Panel& panel, LaneSums& sums);
};

// In the widest instruction set of this CPU.
const PanelLoops& panel_loops();

}  // namespace monitor::kernels::cpu::reduce
