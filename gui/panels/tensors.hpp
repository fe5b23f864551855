// The tensors of the selected step, as a list or a tree of modules.
#pragma once

#include "gui/panels/heat_map.hpp"

namespace monitor::gui {

class TensorTable {
 public:
  void draw(Frame& frame, HeatSource& source);

  // The up and down keys, which go through the table's rows in every view.
  void move_selection(Frame& frame);

  // A list to choose from, for views without the table.
  void draw_picker(Frame& frame, float width);

 private:
  void arrange_lines(const Frame& frame);
  void reveal(Frame& frame, const TensorKey& key);
  void draw_table(Frame& frame, HeatSource& source);
  void draw_line(Frame& frame, int index, bool selected, const Heat* heat);
  [[nodiscard]] int index_of(const Frame& frame, const std::optional<TensorKey>& key) const;

  std::vector<Line> lines_;
  std::pair<std::uint64_t, TensorOrder> arranged_;
  float name_characters_ = 0;

  std::unordered_map<std::string, Sparkline> sparklines_;  // of the lines that have been in sight
  std::tuple<std::uint64_t, Span, std::string> sparked_;

  std::optional<TensorKey> revealed_;
};

}  // namespace monitor::gui
