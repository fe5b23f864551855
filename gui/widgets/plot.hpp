// An ImPlot plot that fills a box exactly. Its tick labels lie outside the box, so that plots of one width
// line up whatever their labels are.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "gui/state/view.hpp"
#include "gui/widgets/containers.hpp"
#include "libmonitor/plot/axis.hpp"

namespace monitor::gui {

// Open for as long as it lives. What is drawn on `canvas` meanwhile is clipped to the box.
class Plot {
 public:
  // Lifts the clipping for as long as it lives.
  struct Outside {
    Outside();
    ~Outside() { ImGui::GetWindowDrawList()->PopClipRect(); }
    Outside(const Outside&) = delete;
    Outside& operator=(const Outside&) = delete;
  };

  // With `least_width`, the mouse pans and zooms horizontally, down to that width.
  Plot(const char* id, Box place, Span across, Span up, double least_width = 0);
  ~Plot();
  Plot(const Plot&) = delete;
  Plot& operator=(const Plot&) = delete;

  [[nodiscard]] Span across() const { return across_; }  // after this frame's panning
  [[nodiscard]] Span up() const { return up_; }
  [[nodiscard]] bool hovered() const { return hovered_; }
  [[nodiscard]] double mouse_x() const;
  [[nodiscard]] double mouse_y() const;

  // The pixel of a place on an axis.
  [[nodiscard]] float x(double place) const;
  [[nodiscard]] float y(double place) const;

  // Grid lines, and labels below or left of the box. A label that would touch another or an end is left out.
  void ticks_below(const std::vector<Tick>& ticks, bool labelled = true) const;
  void ticks_left(const std::vector<Tick>& ticks, float margin = 0) const;

  // A NaN breaks the line.
  void line(std::span<const double> xs, std::span<const double> ys, ImU32 color,
            bool as_stairs = false) const;
  void vertical_line(double place, ImU32 color) const;
  void dashed_line(ImVec2 from, ImVec2 to, ImU32 color) const;

  void say(std::string_view words) const;  // why there is nothing else

  // Writes inside the box, as text_at() does, unless that would cover an earlier note. Returns whether it
  // did.
  bool note(ImVec2 point, ImVec2 anchor, std::string_view words, ImU32 color);

  void keep_clear(Box place) { notes_.push_back({place}); }  // of notes

  ImDrawList& canvas;
  const Box box;

 private:
  struct Note {
    Box place;
    std::string words;
    ImU32 color;
  };

  Span across_;
  Span up_;
  bool open_ = false;
  bool hovered_ = false;
  std::vector<Note> notes_;  // drawn last, over the curves
};

inline float hairline() { return std::max(std::round(em(0.06F)), 1.0F); }
inline float tick_row_height() { return std::round(em(1.2F)); }

}  // namespace monitor::gui
