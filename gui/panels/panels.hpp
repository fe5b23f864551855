// The panels around the views, one to a source file.
#pragma once

#include <vector>

#include "gui/panels/frame.hpp"

namespace monitor::gui {

class Header {
 public:
  void draw(Frame& frame);

  bool wants_picture = false;
  std::string notice;  // shown until the next click

 private:
  void draw_buttons(Frame& frame);

  bool shows_keys_ = false;
};

// For when there is no run to show: says why, or how to connect a trainer.
void draw_welcome(const Snapshot& snapshot);

void draw_runs(Frame& frame);
float runs_height(const Snapshot& snapshot);  // of a card that lists them all

class AlertsPanel {
 public:
  void draw(Frame& frame);

 private:
  bool measure(const Snapshot& snapshot, float width);

  // Measuring wrapped text is slow, and a run may have thousands of alerts.
  std::string measured_run_;
  float measured_width_ = 0;
  std::vector<float> tops_{0};  // of each alert, and the end of the last

  std::optional<std::int64_t> scrolled_to_;
};

// The selected step, and a slider through the whole run whatever part of it the plots show.
class Scrubber {
 public:
  void draw(Frame& frame);

 private:
  void draw_step_box(Frame& frame);
  void draw_track(Frame& frame, Box box);

  Inquiry<query::Series> whole_run_;
  std::string typed_;
  bool typing_ = false;
};

// How the run ended, its attempts, its command and the rules in force.
void draw_run_facts(Frame& frame);

class ExplanationPanel {
 public:
  void draw(Frame& frame);

 private:
  Inquiry<query::Explanation> story_;
  std::optional<std::int64_t> step_;  // whose story is told; empty for the run
  std::optional<std::int64_t> selected_;
};

}  // namespace monitor::gui
