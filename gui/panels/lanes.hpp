// The timeline: the health strip, and the loss, the gradient norm and the loss scale below it.
#pragma once

#include <functional>
#include <initializer_list>

#include "gui/panels/limits.hpp"

namespace monitor::gui {

// Fills the current card with a legend, the health strip and a plot of each metric. `last_lane` draws one
// more, given the boxes of its labels and its plot.
void draw_lanes(Frame& frame, std::initializer_list<Metric> metrics,
                const std::function<void(Box, Box)>& last_lane = {});

// A plot of any other figure, which the series hold in the place of the gradient norm, with step numbers
// below.
void draw_figure(Frame& frame, Box box, Watched watched, const query::Series& series,
                 const query::Series* other, ImU32 color);

// One of the trainer's own scalars, such as the learning rate, as a last lane.
class ScalarLane {
 public:
  void draw(Frame& frame, Box gutter, Box box);

 private:
  Inquiry<query::Series> series_;
  Inquiry<query::Series> other_;
};

// Cuts the strip from the top of the box, and leaves `gutter` on its left for the labels.
void draw_health_lane(Frame& frame, Box& box, float gutter);

// Between two heights of the screen. `x` gives a step's pixel.
void draw_health_bars(const query::Series& series, const std::function<float(double)>& x, float top,
                      float bottom);

}  // namespace monitor::gui
