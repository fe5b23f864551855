#include <imgui.h>
#include <imgui_stdlib.h>

#include <charconv>
#include <format>

#include "gui/panels/lanes.hpp"
#include "gui/panels/panels.hpp"

namespace monitor::gui {
namespace {

constexpr std::uint64_t kTrackBuckets = 512;
constexpr float kNoteCharacters = 24;

std::pair<std::string, ImU32> note_on(const Frame& frame) {
  const auto& step = frame.snapshot.step;
  if (!frame.step()) return {"no steps yet", ink.dim};
  if (!step) return {"not recorded", ink.warning};
  if (!step->complete) return {"incomplete: lacks ranks", ink.warning};
  if (step->skipped.value_or(false)) return {step->spiked ? "skipped for its norm" : "skipped", ink.warning};
  return {step->placement == "daemon" ? "scanned by the daemon" : "scanned in process", ink.dim};
}

}  // namespace

void Scrubber::draw_step_box(Frame& frame) {
  if (!typing_) typed_ = frame.step() ? std::to_string(*frame.step()) : "";
  const std::size_t digits = std::to_string(frame.snapshot.run->last_step.value_or(0)).size();
  ImGui::SetNextItemWidth(choice_width(std::string(std::max<std::size_t>(digits + 1, 6), '0')));
  if (pressed(ImGuiKey_G)) ImGui::SetKeyboardFocusHere();
  const Strong strong;
  const bool entered = ImGui::InputText("##step", &typed_,
                                        ImGuiInputTextFlags_CharsDecimal | ImGuiInputTextFlags_AutoSelectAll |
                                            ImGuiInputTextFlags_EnterReturnsTrue);
  typing_ = ImGui::IsItemActive();
  std::int64_t step = 0;
  const char* end = typed_.data() + typed_.size();
  const auto [stop, error] = std::from_chars(typed_.data(), end, step);
  if (entered && error == std::errc() && stop == end) select_step(frame.view, frame.snapshot, step);
}

void Scrubber::draw_track(Frame& frame, Box box) {
  ImGui::SetCursorScreenPos(box.top_left());
  ImGui::InvisibleButton("track", box.size());
  const Span whole = whole_span(frame.view, frame.snapshot);
  const auto x = [&](double step) -> float {
    return std::round(box.left + box.width() * std::clamp((step - whole.from) / whole.size(), 0.0, 1.0));
  };
  const double place = whole.from + whole.size() * (ImGui::GetMousePos().x - box.left) / box.size().x;
  const bool moved = ImGui::IsItemActivated() || (ImGui::IsItemActive() && ImGui::GetIO().MouseDelta.x != 0);
  if (moved) select_near(frame.view, frame.snapshot, place);
  if (!ImGui::IsItemActive()) hint("Drag to go through the whole run. The lighter part is in the plots.");

  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  canvas.AddRectFilled(box.top_left(), box.bottom_right(), ink.well, em(0.2F));
  canvas.AddRectFilled({x(frame.span().from), box.top}, {x(frame.span().to) + 1, box.bottom}, ink.selected,
                       em(0.2F));
  const query::Series* series = &frame.snapshot.series;
  if (frame.snapshot.view.span) {
    const auto* asked =
        frame.ask(whole_run_, "", "", [](const query::Client& client, const std::string& run) {
          return client.series(run, {}, kTrackBuckets);
        });
    if (asked != nullptr) series = asked;
  }
  draw_health_bars(*series, x, box.top + em(0.3F), box.bottom - em(0.3F));
  if (const auto step = frame.step()) {
    const float middle = x(static_cast<double>(*step));
    canvas.AddRectFilled({middle - em(0.16F), box.top}, {middle + em(0.16F), box.bottom}, ink.text, em(0.1F));
  }
}

void Scrubber::draw(Frame& frame) {
  Box line = Box::remaining();
  ImGui::AlignTextToFramePadding();
  text("step", ink.dim);
  ImGui::SameLine();
  draw_step_box(frame);
  line.left = ImGui::GetItemRectMax().x + kNoteCharacters * character_width();
  line.bottom = ImGui::GetItemRectMax().y;
  ImGui::SameLine();
  const auto [note, color] = note_on(frame);
  text(note, color);
  if (frame.snapshot.step)
    hint("Why it was scanned there: " + printable(frame.snapshot.step->placement_reason));
  if (line.width() > em(2)) draw_track(frame, line);
}

}  // namespace monitor::gui
