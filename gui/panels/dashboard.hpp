// The whole window: where the panels go, and the keys that belong to none of them.
#pragma once

#include <utility>

#include "gui/panels/lanes.hpp"
#include "gui/panels/panels.hpp"
#include "gui/panels/ranks_page.hpp"
#include "gui/panels/scale_page.hpp"
#include "gui/panels/tensor_page.hpp"

namespace monitor::gui {

class Dashboard {
 public:
  Dashboard(const Source& source, Errands& errands) : source_(source), errands_(errands) {}

  void draw(const Snapshot& snapshot, View& view, Layout& layout);

  // Whether the user has asked for a picture of the window since the last call.
  bool wants_picture() { return std::exchange(header_.wants_picture, false); }
  void tell(std::string notice) { header_.notice = std::move(notice); }

 private:
  void ask_for_shared(Frame& frame);
  void draw_sidebar(Frame& frame, Box box);
  void draw_run(Frame& frame, Box box);
  void draw_overview(Frame& frame, Box box);
  void draw_model(Frame& frame, Box box);
  void draw_explanation(Frame& frame, Box box);

  const Source& source_;
  Errands& errands_;
  TensorOrder order_;
  std::optional<double> cursor_;

  Inquiry<std::vector<query::Rule>> rules_;
  Inquiry<query::Series> overlay_;
  Inquiry<std::vector<query::StepRow>> overlay_step_;
  HeatSource heat_;

  Header header_;
  AlertsPanel alerts_;
  Scrubber scrubber_;
  ScalarLane scalar_;
  TensorTable table_;
  TensorNow tensor_;
  HeatMap heat_map_;
  TensorPage tensor_page_;
  ScalePage scale_page_;
  RanksPage ranks_page_;
  ExplanationPanel explanation_;
};

}  // namespace monitor::gui
