// A histogram laid out for drawing.
#pragma once

#include <vector>

#include "gui/state/view.hpp"

namespace monitor::gui {

struct Bar {
  Span values;   // the bin's edges
  Span decades;  // log10 of their magnitudes, rising
  std::uint64_t count = 0;
  // Elements per octave, negative for negative values. The eight bins of an octave are equally wide in
  // value, so on a logarithmic axis their bare counts would draw a saw.
  double height = 0;
};

struct Magnitudes {
  std::vector<Bar> bars;  // the occupied bins
  Span decades;           // of all bars
  double tallest = 0;
};

// Bars over the logarithm of the magnitude, one row for each sign.
Magnitudes magnitudes_of(const kernels::Histogram& histogram);

struct LinearBar {
  Span values;
  std::uint64_t count = 0;
};

// Bars over the signed value. Towards 0 the bins grow ever narrower, so whole bins are joined until a bar is
// `least_width` wide, and every count stays exact.
std::vector<LinearBar> linear_bars(const kernels::Histogram& histogram, double least_width);

}  // namespace monitor::gui
