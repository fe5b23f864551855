// A plot over the step axis. All of them share one span, one cursor and one selection.
#pragma once

#include <span>

#include "gui/panels/frame.hpp"
#include "gui/widgets/plot.hpp"

namespace monitor::gui {

// A click selects a step, a double click shows the whole run again, and ImPlot itself pans and zooms.
class StepPlot : public Plot {
 public:
  // With `labels_steps`, step numbers are written below the box.
  StepPlot(Frame& frame, const char* id, Box place, Span up, bool labels_steps);
  ~StepPlot();
  StepPlot(const StepPlot&) = delete;
  StepPlot& operator=(const StepPlot&) = delete;

  [[nodiscard]] bool clicked() const { return clicked_; }
  [[nodiscard]] bool wants_tooltip() const { return hovered() && !ImGui::IsMouseDown(ImGuiMouseButton_Left); }

  // The ticks of a value axis, and the shading of its compressed ends.
  void value_axis(const Axis& axis);

  // A line at each alert.
  void alert_lines() const;

  // Calls `draw(x, mark)` for the alerts in sight, the gravest last, and none where it would hide its like.
  template <class Draw>
  void for_each_alert(float least_gap, Draw draw) const {
    for (const auto severity : {query::Severity::info, query::Severity::warning, query::Severity::critical}) {
      float drawn = -least_gap;
      for (const query::Alert& alert : frame_.snapshot.alerts) {
        const auto step = static_cast<double>(alert.step);
        if (alert.severity != severity || !across().contains(step) || std::abs(x(step) - drawn) < least_gap)
          continue;
        drawn = x(step);
        draw(drawn, mark_of(severity));
      }
    }
  }

 private:
  void select();

  Frame& frame_;
  Span given_;
  bool clicked_ = false;
};

// A row of marks along the top. One that would cover the one before is left out.
class MarkRow {
 public:
  // The limits of a plot that has room for the row above the axis's own.
  static Span limits_for(const Axis& axis, Box box) {
    return {axis.limits.from,
            axis.limits.to + axis.limits.size() * em(0.75F) / std::max(box.height() - em(0.75F), em(1))};
  }

  explicit MarkRow(Plot& plot) : plot_(plot) {}

  void add(double step, Mark mark) {
    if (!plot_.across().contains(step) || std::abs(plot_.x(step) - last_) < character_width()) return;
    last_ = plot_.x(step);
    draw_mark(plot_.canvas, {last_, plot_.box.top + em(0.45F)}, mark);
    plot_.keep_clear({last_ - em(0.3F), plot_.box.top, last_ + em(0.3F), plot_.box.top + em(0.7F)});
  }

 private:
  Plot& plot_;
  float last_ = 0;
};

// "Step 5" or "Steps 4 to 7".
std::string steps_text(std::int64_t first, std::int64_t last);
std::string extent_text(const std::optional<query::Extent>& extent);

}  // namespace monitor::gui
