// Boxes that hold other widgets, each open for as long as it lives.
#pragma once

#include "gui/widgets/theme.hpp"

namespace monitor::gui {

// A panel's frame. A size of 0 takes the remaining space.
class Card {
 public:
  Card(const char* id, ImVec2 size);
  ~Card() { ImGui::EndChild(); }
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
};

// One entry of a scrolling list, `content_height` high and clickable as a whole.
class Entry {
 public:
  Entry(int id, float content_height, bool selected);
  ~Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  static float padding() { return em(0.4F); }

  [[nodiscard]] bool clicked() const { return clicked_; }
  [[nodiscard]] bool visible() const { return visible_; }

 private:
  ImVec2 end_;
  bool clicked_ = false;
  bool visible_ = false;
};

}  // namespace monitor::gui
