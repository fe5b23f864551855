#include <algorithm>

#include "gui/panels/panels.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

void draw_alert(const query::Alert& alert) {
  const Mark mark = mark_of(alert.severity);
  const std::string step = formatted("step {}", alert.step);
  {
    const Strong strong;
    text(mark.symbol, mark.color);
    ImGui::SameLine();
    name(alert.rule, mark.color, size_of(step).x + em(0.6F));
  }
  ImGui::SameLine();
  right_aligned(step);
  wrapped(printable(alert.message), ink.dim);
}

}  // namespace

// Returns whether the alerts have grown or moved.
bool AlertsPanel::measure(const Snapshot& snapshot, float width) {
  const auto& alerts = snapshot.alerts;
  if (snapshot.run->id != measured_run_ || width != measured_width_ || tops_.size() > alerts.size() + 1)
    tops_ = {0};
  measured_run_ = snapshot.run->id;
  measured_width_ = width;
  const bool has_news = tops_.size() <= alerts.size();
  for (std::size_t i = tops_.size() - 1; i < alerts.size(); ++i) {
    tops_.push_back(tops_.back() + 2 * Entry::padding() + ImGui::GetTextLineHeightWithSpacing() +
                    size_of(printable(alerts[i].message), width).y);
  }
  return has_news;
}

void AlertsPanel::draw(Frame& frame) {
  const Snapshot& snapshot = frame.snapshot;
  View& view = frame.view;
  const auto& alerts = snapshot.alerts;
  title("Alerts", grouped(alerts.size()));
  if (alerts.empty()) return placeholder("No rule has fired.");

  ImGui::BeginChild("list", {}, 0, ImGuiWindowFlags_AlwaysVerticalScrollbar);
  const bool has_news = measure(snapshot, ImGui::GetContentRegionAvail().x - 2 * Entry::padding());
  const float scroll = ImGui::GetScrollY();
  const float end = scroll + ImGui::GetWindowHeight();
  const auto first = std::max<std::ptrdiff_t>(std::ranges::upper_bound(tops_, scroll) - tops_.begin() - 1, 0);
  for (auto i = static_cast<int>(first); i < std::ssize(alerts) && tops_[i] < end; ++i) {
    ImGui::SetCursorPosY(tops_[i]);
    const Entry entry(i, tops_[i + 1] - tops_[i] - 2 * Entry::padding(), view.step == alerts[i].step);
    draw_alert(alerts[i]);
    if (!entry.clicked()) continue;
    select_alert(view, snapshot, alerts[i]);
    scrolled_to_ = view.step;
    frame.layout.page = Page::explanation;
  }
  ImGui::SetCursorPosY(tops_.back());
  ImGui::Dummy({0, 0});

  if (std::exchange(scrolled_to_, view.step) != view.step || (has_news && !snapshot.live())) {
    const auto i = std::ranges::find(alerts, view.step, &query::Alert::step) - alerts.begin();
    if (i < std::ssize(alerts) && (tops_[i] < scroll || tops_[i + 1] > end)) ImGui::SetScrollY(tops_[i]);
  }
  if (has_news && snapshot.live() && view.following()) ImGui::SetScrollY(tops_.back());
  ImGui::EndChild();
}

}  // namespace monitor::gui
