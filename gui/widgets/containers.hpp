// Boxes that hold other widgets, each open for as long as it lives.
#pragma once

#include <algorithm>
#include <cmath>

#include "gui/widgets/theme.hpp"

namespace monitor::gui {

// A rectangle of the screen. Layouts cut theirs from one another.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  static Box remaining();  // of the current window

  [[nodiscard]] float width() const { return right - left; }
  [[nodiscard]] float height() const { return bottom - top; }
  [[nodiscard]] ImVec2 top_left() const { return {left, top}; }
  [[nodiscard]] ImVec2 bottom_right() const { return {right, bottom}; }
  [[nodiscard]] ImVec2 size() const { return {std::max(width(), 1.0F), std::max(height(), 1.0F)}; }

  // Each returns a strip, and takes it and a gap from this box.
  Box cut_top(float length, float gap = 0);
  Box cut_bottom(float length, float gap = 0);
  Box cut_left(float length, float gap = 0);
  Box cut_right(float length, float gap = 0);
};

inline float card_gap() { return std::round(em(0.4F)); }

inline float tool_card_height() { return ImGui::GetFrameHeight() + 2 * ImGui::GetStyle().WindowPadding.y; }

// Cut `share` of the box, up to a divider that the user can drag.
Box split_top(const char* id, Box& box, float& share);
Box split_left(const char* id, Box& box, float& share);

// A panel's frame. Nothing in a card may reach past it, unless it `scrolls`.
class Card {
 public:
  Card(const char* id, Box box, bool scrolls = false);
  ~Card() { ImGui::EndChild(); }
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
};

// Of the current table. A row is clickable as a whole, and leaves the cursor in its first cell.
void table_headings();
bool table_row(int id, bool selected);
inline float table_row_height() { return ImGui::GetTextLineHeight() + 2 * ImGui::GetStyle().CellPadding.y; }

// One entry of a scrolling list, `content_height` high and clickable as a whole.
class Entry {
 public:
  Entry(int id, float content_height, bool selected);
  ~Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  static float padding() { return std::round(em(0.4F)); }

  [[nodiscard]] bool clicked() const { return clicked_; }
  [[nodiscard]] bool hovered() const { return hovered_; }

 private:
  ImVec2 end_;
  bool clicked_ = false;
  bool hovered_ = false;
};

}  // namespace monitor::gui
