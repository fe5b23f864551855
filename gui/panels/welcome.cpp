#include <algorithm>

#include "gui/panels/panels.hpp"
#include "gui/widgets/labels.hpp"

namespace monitor::gui {
namespace {

constexpr const char* kExample = R"(#include <monitor/monitor.hpp>

monitor::Run run("my-model");
run.step(gradients, {.stream = stream, .loss = loss});  // after each backward pass)";

void heading(std::string_view words) {
  const Strong strong(1.4F);
  text(words);
}

void paragraph(std::string_view words, ImU32 color) {
  ImGui::Dummy({0, em(0.5F)});
  text(words, color);
}

}  // namespace

void draw_welcome(const Snapshot& snapshot) {
  if (snapshot.connection == Connection::connecting) return placeholder("Connecting to the daemon…");
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float width = std::min(size_of(kExample).x + 1, room.x);
  ImGui::SetCursorPos({ImGui::GetCursorPosX() + (room.x - width) / 2, std::max(room.y / 2 - em(9), em(1))});
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + width);
  ImGui::BeginGroup();
  if (snapshot.problem.empty()) {
    heading("No runs yet");
    paragraph("Link your trainer with monitor::monitor and hand it each step's gradients:", color::kDim);
    paragraph(kExample, color::kTeal);
    paragraph(
        "Its run appears here by itself, as long as both use the same MONITOR_DIR. To watch a small "
        "model train and diverge:",
        color::kDim);
    paragraph("./dev demo", color::kTeal);
  } else {
    heading(snapshot.connection == Connection::lost ? "No daemon answers" : "This run cannot be shown");
    paragraph(snapshot.problem, color::kText);
    paragraph("The dashboard tries again every second.", color::kDim);
  }
  ImGui::EndGroup();
  ImGui::PopTextWrapPos();
}

}  // namespace monitor::gui
