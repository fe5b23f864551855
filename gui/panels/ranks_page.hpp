// The ranks view: each rank of a job over the steps in sight, and where each one stands.
#pragma once

#include "gui/panels/heat_map.hpp"

namespace monitor::gui {

class RanksPage {
 public:
  void draw(Frame& frame, Box box);

 private:
  struct Ranks {
    std::vector<query::RankRow> rows;  // without their buckets
    Heat heat;
  };

  void draw_map(Frame& frame, const Ranks* ranks);
  void draw_table(Frame& frame, const Ranks& ranks);

  Inquiry<Ranks> ranks_;
  Inquiry<query::RankSeries> at_step_;
  HeatMap map_;
  bool shows_loss_ = false;
  std::optional<std::size_t> selected_;
  std::optional<std::size_t> scrolled_to_;
};

}  // namespace monitor::gui
