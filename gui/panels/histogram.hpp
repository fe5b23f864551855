// A histogram, with the range of float16 and FP8 at a loss scale.
#pragma once

#include "gui/panels/frame.hpp"

namespace monitor::gui {

struct Shown {
  const kernels::Histogram& histogram;        // unscaled
  double loss_scale = 1;                      // what the values are multiplied by when they are stored
  const kernels::Histogram* other = nullptr;  // of an overlaid run, drawn as an outline
};

class HistogramPlot {
 public:
  // Over the logarithm of the magnitude. While `steady`, the axes change as seldom as they can.
  void draw_magnitudes(const Shown& shown, Box box, bool steady);
  void draw_linear(const Shown& shown, Box box, bool steady);

 private:
  Span across_;
  Span up_;
};

std::string format_label(kernels::DType format);

}  // namespace monitor::gui
