#include "gui/widgets/labels.hpp"

#include <algorithm>
#include <cmath>

#include "gui/state/view.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {
namespace {

// Spells out the characters that the font lacks. It would draw them all alike, and so their names too.
std::string drawable(std::string_view words) {
  if (std::ranges::all_of(words, [](unsigned char byte) { return byte < 0x80; })) return std::string(words);
  std::string shown;
  while (!words.empty()) {
    const auto [code, bytes] = model::first_character(words).value_or(model::Character{'?', 1});
    const bool is_in_font = code < 0x80 || (code <= IM_UNICODE_CODEPOINT_MAX &&
                                            ImGui::GetFont()->IsGlyphInFont(static_cast<ImWchar>(code)));
    shown += is_in_font ? words.substr(0, bytes) : model::spelled(code);
    words.remove_prefix(bytes);
  }
  return shown;
}

}  // namespace

void text(std::string_view given, ImU32 color) {
  const std::string words = drawable(given);
  ImGui::PushStyleColor(ImGuiCol_Text, color);
  ImGui::TextUnformatted(words.data(), words.data() + words.size());
  ImGui::PopStyleColor();
}

void wrapped(std::string_view words, ImU32 color) {
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x);
  text(words, color);
  ImGui::PopTextWrapPos();
}

void two_lines(std::string_view words, ImU32 color) {
  const float width = ImGui::GetContentRegionAvail().x;
  std::string shown(words);
  for (std::size_t end = words.size(); size_of(shown, width).y > 2 * ImGui::GetTextLineHeight() && end > 0;) {
    end = words.rfind(' ', end - 1) == std::string_view::npos ? 0 : words.rfind(' ', end - 1);
    shown = std::string(words.substr(0, end)) + "…";
  }
  wrapped(shown, color);
  if (shown != words) hint(words);
}

void right_aligned(std::string_view words, ImU32 color) {
  const float spare = ImGui::GetContentRegionAvail().x - size_of(words).x;
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(spare, 0.0F));
  text(words, color);
}

void name(std::string_view words, ImU32 color, float reserved) {
  const std::string shown = fitted(words, ImGui::GetContentRegionAvail().x - reserved);
  text(shown, color);
  if (shown != words) hint(printable(words));
}

void title(std::string_view words, std::string_view note) {
  {
    const Strong strong;
    text(words);
  }
  ImGui::SameLine();
  text(note, ink.dim);
}

void tooltip(std::string_view words) {
  if (!ImGui::BeginTooltip()) return;
  ImGui::PushTextWrapPos(em(40));
  text(words);
  ImGui::PopTextWrapPos();
  ImGui::EndTooltip();
}

void hint(std::string_view words) {
  if (ImGui::IsItemHovered()) tooltip(words);
}

void field(std::string_view label, std::string_view value, ImU32 color) {
  text(label, ink.dim);
  ImGui::SameLine(0, character_width());
  text(value, color);
}

void placeholder(std::string_view words) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const ImVec2 size = size_of(words, room.x);
  ImGui::SetCursorPos({ImGui::GetCursorPosX() + std::max((room.x - size.x) / 2, 0.0F),
                       ImGui::GetCursorPosY() + std::max((room.y - size.y) / 2, 0.0F)});
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + room.x);
  text(words, ink.dim);
  ImGui::PopTextWrapPos();
}

void text_at(ImVec2 point, ImVec2 anchor, std::string_view given, ImU32 color, ImU32 backing) {
  const std::string words = drawable(given);
  const ImVec2 size = size_of(words);
  const ImVec2 corner{std::round(point.x - anchor.x * size.x), std::round(point.y - anchor.y * size.y)};
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  canvas.AddRectFilled({corner.x - em(0.15F), corner.y}, {corner.x + size.x + em(0.15F), corner.y + size.y},
                       backing);
  canvas.AddText(corner, color, words.data(), words.data() + words.size());
}

std::string fitted(std::string_view name, float width) {
  return elided(drawable(printable(name)),
                static_cast<std::size_t>(std::max(width, 0.0F) / character_width()));
}

ImVec2 size_of(std::string_view given, float wrap_width) {
  const std::string words = drawable(given);
  return ImGui::CalcTextSize(words.data(), words.data() + words.size(), false, wrap_width);
}

}  // namespace monitor::gui
