#include <algorithm>

#include "gui/panels/panels.hpp"

namespace monitor::gui {
namespace {

constexpr const char* kPython = R"(import libmonitor.torch
libmonitor.torch.watch(model, optimizer, name="my-model"))";

constexpr const char* kCpp = R"(monitor::Run run("my-model");  // #include <monitor/monitor.hpp>
run.step(gradients, {.stream = stream, .loss = loss});  // after each backward pass)";

void headline(std::string_view words) {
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
  const float width = std::min(size_of(kCpp).x + 1, room.x);
  ImGui::SetCursorPos({ImGui::GetCursorPosX() + (room.x - width) / 2, std::max(room.y / 2 - em(11), em(1))});
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + width);
  ImGui::BeginGroup();
  if (snapshot.problem.empty()) {
    headline("No runs yet");
    paragraph("With PyTorch, add this to your trainer, or start it with `python -m libmonitor`:", ink.dim);
    paragraph(kPython, ink.teal);
    paragraph("In C++:", ink.dim);
    paragraph(kCpp, ink.teal);
    paragraph(
        "Its run appears here by itself, as long as both use the same MONITOR_DIR. To watch a small "
        "model train and diverge:",
        ink.dim);
    paragraph("./dev demo", ink.teal);
  } else {
    headline(snapshot.connection == Connection::lost ? "No daemon answers" : "This run cannot be shown");
    paragraph(printable_lines(snapshot.problem), ink.text);
    paragraph("The dashboard keeps trying.", ink.dim);
  }
  ImGui::EndGroup();
  ImGui::PopTextWrapPos();
}

}  // namespace monitor::gui
