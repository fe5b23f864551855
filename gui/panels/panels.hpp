// The dashboard's panels, one to a source file. Each fills the current card from a snapshot, and turns what
// the user does into changes of the view.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gui/state/snapshot.hpp"
#include "gui/state/tensor_order.hpp"

namespace monitor::gui {

void draw_header(const Snapshot& snapshot, View& view);

// For when there is no run to show: says why, or how to connect a trainer.
void draw_welcome(const Snapshot& snapshot);

void draw_runs(const Snapshot& snapshot, View& view);
float runs_height(const Snapshot& snapshot);  // of a card that lists them all

class AlertsPanel {
 public:
  void draw(const Snapshot& snapshot, View& view);

 private:
  // Measuring wrapped text is slow, and a run may have thousands of alerts.
  std::string measured_run_;
  float measured_width_ = 0;
  std::vector<float> heights_;

  std::optional<std::int64_t> scrolled_to_;
};

class TimelinePanel {
 public:
  void draw(const Snapshot& snapshot, View& view);

 private:
  std::optional<double> hovered_step_;  // in the last frame, for a cursor line through all plots
};

class TensorsPanel {
 public:
  void draw(const Snapshot& snapshot, View& view);

 private:
  void draw_table(const Snapshot& snapshot, View& view);

  TensorOrder order_;
  std::optional<TensorKey> scrolled_to_;
};

class HistogramPanel {
 public:
  void draw(const Snapshot& snapshot);

 private:
  void draw_plot(const query::TensorRow& tensor, float width, bool steady);

  Span decades_;
  Span heights_;
};

}  // namespace monitor::gui
