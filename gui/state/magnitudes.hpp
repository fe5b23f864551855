// A histogram laid out for drawing: bars over the logarithm of the magnitude, one row for each sign.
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

Magnitudes magnitudes_of(const kernels::Histogram& histogram);

}  // namespace monitor::gui
