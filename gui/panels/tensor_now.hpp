// One tensor at the selected step: its histogram, its counts and figures, and where its extremes lie.
#pragma once

#include "gui/panels/histogram.hpp"

namespace monitor::gui {

class TensorNow {
 public:
  // The name, with a button that keeps the tensor beside others. Cuts its line from the box.
  static void draw_title(Frame& frame, const TensorKey& key, Box& box, bool with_button);

  // The wider the box, the more stands beside the histogram.
  void draw(Frame& frame, const TensorKey& key, Box box);

  // Fills the current card with both, for the selected tensor.
  void draw_selected(Frame& frame);

 private:
  Inquiry<query::StepTensors> pinned_;
  Inquiry<query::StepTensors> other_run_;
  HistogramPlot plot_;
};

// For a step without tensors: says why, and offers the nearest that has them.
void explain_no_tensors(Frame& frame);

}  // namespace monitor::gui
