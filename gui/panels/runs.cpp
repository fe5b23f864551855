#include <array>
#include <ctime>
#include <format>

#include "gui/panels/panels.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/containers.hpp"
#include "gui/widgets/labels.hpp"
#include "gui/widgets/marks.hpp"

namespace monitor::gui {
namespace {

float content_height() { return ImGui::GetTextLineHeightWithSpacing() + ImGui::GetTextLineHeight(); }

std::string local_time(std::int64_t time_ns) {
  const std::time_t seconds = time_ns / 1'000'000'000;
  std::tm parts{};
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::strftime(buffer.data(), buffer.size(), "%b %-d %H:%M", ::localtime_r(&seconds, &parts))};
}

void draw_alert_count(std::uint64_t count, query::Severity severity) {
  if (count == 0) return;
  ImGui::SameLine();
  text(std::format("{}{}", mark_of(severity).symbol, count), mark_of(severity).color);
}

void draw_run(const query::RunRow& run) {
  const std::string state = labelled(run.state);
  {
    const Strong strong;
    name(run.name.empty() ? run.id : run.name, color::kText, size_of(state).x + em(1));
  }
  ImGui::SameLine();
  right_aligned(state, mark_of(run.state).color);

  text(counted(run.steps, "step"), color::kDim);
  draw_alert_count(run.warnings, query::Severity::warning);
  draw_alert_count(run.criticals, query::Severity::critical);
  ImGui::SameLine();
  const std::string started = local_time(run.started_ns);
  if (size_of(started).x <= ImGui::GetContentRegionAvail().x) right_aligned(started, color::kDim);
}

}  // namespace

float runs_height(const Snapshot& snapshot) {
  return 2 * ImGui::GetStyle().WindowPadding.y + ImGui::GetTextLineHeightWithSpacing() + 1 +
         static_cast<float>(snapshot.runs.size()) * (content_height() + 2 * Entry::padding());
}

void draw_runs(const Snapshot& snapshot, View& view) {
  title("Runs", grouped(snapshot.runs.size()));
  ImGui::BeginChild("list");
  for (auto i = static_cast<int>(snapshot.runs.size()) - 1; i >= 0; --i) {
    const query::RunRow& run = snapshot.runs[i];
    const Entry entry(i, content_height(), run.id == (snapshot.run ? snapshot.run->id : view.run));
    if (entry.clicked()) select_run(view, run.id);
    if (entry.visible()) draw_run(run);
  }
  ImGui::EndChild();
}

}  // namespace monitor::gui
