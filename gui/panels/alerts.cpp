#include <algorithm>
#include <format>

#include "gui/panels/panels.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/containers.hpp"
#include "gui/widgets/labels.hpp"
#include "gui/widgets/marks.hpp"

namespace monitor::gui {
namespace {

void draw_alert(const query::Alert& alert) {
  const Mark mark = mark_of(alert.severity);
  const std::string step = std::format("step {}", alert.step);
  {
    const Strong strong;
    text(mark.symbol, mark.color);
    ImGui::SameLine();
    name(alert.rule, mark.color, size_of(step).x + em(0.6F));
  }
  ImGui::SameLine();
  right_aligned(step);
  wrapped(printable(alert.message), color::kDim);
}

}  // namespace

void AlertsPanel::draw(const Snapshot& snapshot, View& view) {
  const auto& alerts = snapshot.alerts;
  title("Alerts", grouped(alerts.size()));
  if (alerts.empty()) return placeholder("No rule has fired.");

  ImGui::BeginChild("list");
  const float width = ImGui::GetContentRegionAvail().x - 2 * Entry::padding();
  if (snapshot.run->id != measured_run_ || width != measured_width_) heights_.clear();
  measured_run_ = snapshot.run->id;
  measured_width_ = width;
  const bool has_news = heights_.size() < alerts.size();
  for (std::size_t i = heights_.size(); i < alerts.size(); ++i) {
    heights_.push_back(ImGui::GetTextLineHeightWithSpacing() +
                       size_of(printable(alerts[i].message), width).y);
  }

  if (has_news && !snapshot.live()) scrolled_to_.reset();  // the rows have moved
  for (int i = 0; i < std::ssize(alerts); ++i) {
    const bool selected = view.step == alerts[i].step;
    const float top = ImGui::GetCursorPosY();
    const Entry entry(i, heights_[i], selected);
    if (entry.clicked()) select_alert(view, snapshot, alerts[i]);
    if (entry.visible()) draw_alert(alerts[i]);
    if (selected && scrolled_to_ != view.step) {
      const float scroll = ImGui::GetScrollY();
      if (top < scroll || top + heights_[i] > scroll + ImGui::GetWindowHeight()) ImGui::SetScrollY(top);
      scrolled_to_ = view.step;
    }
  }
  if (has_news && snapshot.live() && view.following()) ImGui::SetScrollHereY(1);
  ImGui::EndChild();
}

}  // namespace monitor::gui
