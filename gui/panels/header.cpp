#include <format>

#include "gui/panels/panels.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/labels.hpp"
#include "gui/widgets/marks.hpp"

namespace monitor::gui {
namespace {

constexpr std::size_t kNameCharacters = 32;

void draw_run(const query::RunRow& run) {
  {
    const Strong strong;
    text(elided(printable(run.name), kNameCharacters));
  }
  if (ImGui::IsItemHovered()) {
    tooltip(std::format("run {}, process {} on {}\n{}", run.id, run.pid, printable(run.host),
                        printable(run.command)));
  }
  ImGui::SameLine(0, em(1));
  text(labelled(run.state), mark_of(run.state).color);
  ImGui::SameLine(0, em(1));
  text(counted(run.steps, "step"), color::kDim);
  if (run.gap_steps > 0) {
    ImGui::SameLine(0, em(1));
    text(grouped(run.gap_steps) + " lost", color::kWarning);
  }
}

void draw_follow_button(const Snapshot& snapshot, View& view) {
  const ImVec2 size{em(12), 0};
  if (view.following()) {
    if (snapshot.live() && ImGui::Button("Pause", size)) pause(view, snapshot);
    return;
  }
  if (!snapshot.live()) {
    if (ImGui::Button("Reset the view", size)) resume(view);
    return;
  }
  ImGui::PushStyleColor(ImGuiCol_Text, color::kWindow);
  ImGui::PushStyleColor(ImGuiCol_Button, color::kWarning);
  ImGui::PushStyleColor(ImGuiCol_ButtonHovered, faded(color::kWarning, 0.8F));
  const Strong strong;
  if (ImGui::Button("Paused: ▶ resume", size)) resume(view);
  ImGui::PopStyleColor(3);
}

void draw_connection(const Snapshot& snapshot) {
  switch (snapshot.connection) {
    case Connection::connecting:
      return right_aligned("○ connecting", color::kDim);
    case Connection::connected:
      return right_aligned("● connected", color::kGood);
    case Connection::lost:
      right_aligned("◆ no daemon", color::kCritical);
  }
  if (snapshot.run)
    wrapped("Showing what was last known, and retrying: " + snapshot.problem, color::kCritical);
}

}  // namespace

void draw_header(const Snapshot& snapshot, View& view) {
  const float width = ImGui::GetContentRegionAvail().x;
  ImGui::AlignTextToFramePadding();
  {
    const Strong strong;
    text("libmonitor", color::kBlue);
  }
  if (snapshot.run) {
    ImGui::SameLine(0, em(1.5F));
    draw_run(*snapshot.run);
    ImGui::SameLine(width - em(18.5F));
    draw_follow_button(snapshot, view);
  }
  ImGui::SameLine(width - em(6));
  draw_connection(snapshot);
}

}  // namespace monitor::gui
