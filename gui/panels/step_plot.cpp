#include "gui/panels/step_plot.hpp"

#include <algorithm>

namespace monitor::gui {
namespace {

std::vector<Tick> step_ticks(Span span, float width) {
  const auto digits = static_cast<float>(std::to_string(to_step(span.to)).size());
  const double most =
      std::min<double>(std::max(width / (character_width() * (digits + 6)), 3.0F), span.size());
  std::vector<Tick> ticks = ticks_of({Scale::linear, span}, static_cast<int>(most));
  for (Tick& tick : ticks) tick.label = std::to_string(to_step(tick.position));
  return ticks;
}

}  // namespace

StepPlot::StepPlot(Frame& frame, const char* id, Box place, Span up, bool labels_steps)
    : Plot(id, place, frame.span(), up, kLeastVisibleSteps), frame_(frame), given_(frame.span()) {
  ticks_below(step_ticks(across(), box.size().x), labels_steps);
  const bool dragged = ImGui::GetIO().MouseDragMaxDistanceSqr[ImGuiMouseButton_Left] > em(0.3F) * em(0.3F);
  clicked_ = hovered() && ImGui::IsMouseReleased(ImGuiMouseButton_Left) && !dragged;
}

StepPlot::~StepPlot() {
  if (frame_.cursor) vertical_line(*frame_.cursor, faded(ink.text, 0.3F));
  if (const auto step = frame_.step()) vertical_line(static_cast<double>(*step), faded(ink.text, 0.85F));
  if (hovered()) frame_.hovered = std::round(mouse_x());
  const bool by_user = ImGui::GetIO().MouseWheel != 0 || ImGui::IsMouseDown(ImGuiMouseButton_Left);
  if (across() != given_ && by_user) pan(frame_.view, frame_.snapshot, across());
  if (clicked_) select();
}

void StepPlot::select() {
  if (ImGui::GetIO().MouseClickedLastCount[ImGuiMouseButton_Left] == 2) return resume(frame_.view);
  // With many steps to a pixel, nobody could hit an alert's own.
  const auto& alerts = frame_.snapshot.alerts;
  const auto distance = [&](const query::Alert& alert) {
    return std::abs(static_cast<double>(alert.step) - mouse_x());
  };
  const auto nearest = std::ranges::min_element(alerts, {}, distance);
  if (nearest != alerts.end() && distance(*nearest) < across().size() * em(0.2F) / box.size().x) {
    return select_step(frame_.view, frame_.snapshot, nearest->step);
  }
  select_near(frame_.view, frame_.snapshot, mouse_x());
}

void StepPlot::value_axis(const Axis& axis) {
  ticks_left(ticks_of(axis, static_cast<int>(box.height() / em(1.2F))));
  const auto shade = [&](double from, double to) {
    canvas.AddRectFilled({box.left, y(to)}, {box.right, y(from)}, faded(ink.line, 0.5F));
    note({box.left, y(from)}, {0, 1}, "compressed", faded(ink.dim, 0.8F));
  };
  if (axis.factor_below < 1) shade(axis.limits.from, axis.usual.from);
  if (axis.factor_above < 1) shade(axis.usual.to, up().to);
}

void StepPlot::alert_lines() const {
  for_each_alert(em(0.2F), [&](float left, Mark mark) {
    canvas.AddRectFilled({left, box.top}, {left + hairline(), box.bottom}, faded(mark.color, 0.3F));
  });
}

std::string steps_text(std::int64_t first, std::int64_t last) {
  if (first == last) return "Step " + std::to_string(first);
  return "Steps " + std::to_string(first) + " to " + std::to_string(last);
}

std::string extent_text(const std::optional<query::Extent>& extent) {
  if (!extent) return exact(std::nullopt);
  return extent->min == extent->max ? exact(extent->min) : exact(extent->min) + " to " + exact(extent->max);
}

}  // namespace monitor::gui
