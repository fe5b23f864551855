// The loss-scale view: the scale and the headroom over time, the decisions, and what another scale would do.
#pragma once

#include "gui/panels/histogram.hpp"

namespace monitor::gui {

// All gradients of one step as one.
struct Pooled {
  kernels::Histogram histogram;
  std::optional<double> abs_max;
  std::string largest;  // the tensor that holds it
  std::uint64_t non_finite_count = 0;
  std::optional<double> loss_scale;
};

class ScalePage {
 public:
  void draw(Frame& frame, Box box);

 private:
  void draw_headroom(Frame& frame, Box gutter, Box box);
  void draw_decisions(Frame& frame);
  void draw_trial(Frame& frame);

  Inquiry<query::Series> largest_;
  Inquiry<Pooled> pooled_;
  HistogramPlot plot_;
  int doublings_ = 0;  // from the scale in force to the one tried
  std::optional<std::int64_t> scrolled_to_;
};

}  // namespace monitor::gui
