// The whole window: where the panels go, and the keys that belong to none of them.
#pragma once

#include "gui/panels/panels.hpp"

namespace monitor::gui {

class Dashboard {
 public:
  void draw(const Snapshot& snapshot, View& view);

 private:
  void draw_sidebar(const Snapshot& snapshot, View& view);
  void draw_run(const Snapshot& snapshot, View& view);

  AlertsPanel alerts_;
  TimelinePanel timeline_;
  TensorsPanel tensors_;
  HistogramPanel histogram_;
};

}  // namespace monitor::gui
