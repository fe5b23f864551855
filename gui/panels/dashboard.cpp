#include "gui/panels/dashboard.hpp"

#include <algorithm>
#include <cmath>

#include "gui/state/navigate.hpp"
#include "gui/widgets/containers.hpp"

namespace monitor::gui {
namespace {

void handle_keys(const Snapshot& snapshot, View& view) {
  if (ImGui::GetIO().WantTextInput) return;
  if (ImGui::IsKeyPressed(ImGuiKey_Space, false)) view.following() ? pause(view, snapshot) : resume(view);
  if (ImGui::IsKeyPressed(ImGuiKey_LeftArrow)) move_step(view, snapshot, -1);
  if (ImGui::IsKeyPressed(ImGuiKey_RightArrow)) move_step(view, snapshot, 1);
  if (ImGui::IsKeyPressed(ImGuiKey_P)) move_alert(view, snapshot, -1);
  if (ImGui::IsKeyPressed(ImGuiKey_N)) move_alert(view, snapshot, 1);
  if (ImGui::IsKeyPressed(ImGuiKey_PageUp)) move_run(view, snapshot, 1);  // the newest run is on top
  if (ImGui::IsKeyPressed(ImGuiKey_PageDown)) move_run(view, snapshot, -1);
}

// The next card goes as far below the last as it would go beside it.
void leave_gap() {
  const ImVec2 spacing = ImGui::GetStyle().ItemSpacing;
  ImGui::SetCursorPosY(ImGui::GetCursorPosY() + spacing.x - spacing.y);
}

}  // namespace

void Dashboard::draw(const Snapshot& snapshot, View& view) {
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(ImGui::GetIO().DisplaySize);
  ImGui::Begin("dashboard", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoScrollWithMouse);
  handle_keys(snapshot, view);
  draw_header(snapshot, view);
  leave_gap();
  if (!snapshot.runs.empty()) {
    draw_sidebar(snapshot, view);
    ImGui::SameLine();
  }
  if (snapshot.run) {
    draw_run(snapshot, view);
  } else {
    const Card card("welcome", {0, 0});
    draw_welcome(snapshot);
  }
  ImGui::End();
}

void Dashboard::draw_sidebar(const Snapshot& snapshot, View& view) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float width = std::round(std::clamp(room.x * 0.235F, em(16), em(26)));
  ImGui::BeginGroup();
  {
    const Card card("runs", {width, snapshot.run ? std::min(runs_height(snapshot), room.y * 0.36F) : 0});
    draw_runs(snapshot, view);
  }
  if (snapshot.run) {
    leave_gap();
    const Card card("alerts", {width, 0});
    alerts_.draw(snapshot, view);
  }
  ImGui::EndGroup();
}

void Dashboard::draw_run(const Snapshot& snapshot, View& view) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  ImGui::BeginGroup();
  {
    const Card card("timeline", {0, std::round(room.y * 0.59F)});
    timeline_.draw(snapshot, view);
  }
  leave_gap();
  {
    const Card card("tensors", {std::round(room.x * 0.51F), 0});
    tensors_.draw(snapshot, view);
  }
  ImGui::SameLine();
  {
    const Card card("histogram", {0, 0});
    histogram_.draw(snapshot);
  }
  ImGui::EndGroup();
}

}  // namespace monitor::gui
