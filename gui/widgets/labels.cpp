#include "gui/widgets/labels.hpp"

#include <algorithm>

#include "gui/state/text.hpp"

namespace monitor::gui {

void text(std::string_view words, ImU32 color) {
  ImGui::PushStyleColor(ImGuiCol_Text, color);
  ImGui::TextUnformatted(words.data(), words.data() + words.size());
  ImGui::PopStyleColor();
}

void wrapped(std::string_view words, ImU32 color) {
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x);
  text(words, color);
  ImGui::PopTextWrapPos();
}

void right_aligned(std::string_view words, ImU32 color) {
  const float spare = ImGui::GetContentRegionAvail().x - size_of(words).x;
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(spare, 0.0F));
  text(words, color);
}

void name(std::string_view words, ImU32 color, float reserved) {
  const std::string whole = printable(words);
  const float room = std::max(ImGui::GetContentRegionAvail().x - reserved, 0.0F);
  const std::string shown = elided(whole, static_cast<std::size_t>(room / character_width()));
  text(shown, color);
  if (shown != whole && ImGui::IsItemHovered()) tooltip(whole);
}

void title(std::string_view words, std::string_view note) {
  {
    const Strong strong;
    text(words);
  }
  ImGui::SameLine();
  text(note, color::kDim);
}

void tooltip(std::string_view words) {
  if (!ImGui::BeginTooltip()) return;
  ImGui::PushTextWrapPos(em(40));
  text(words);
  ImGui::PopTextWrapPos();
  ImGui::EndTooltip();
}

void field(std::string_view label, std::string_view value, ImU32 color) {
  text(label, color::kDim);
  ImGui::SameLine(0, character_width());
  text(value, color);
}

void placeholder(std::string_view words) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const ImVec2 size = size_of(words, room.x);
  ImGui::SetCursorPos({ImGui::GetCursorPosX() + std::max((room.x - size.x) / 2, 0.0F),
                       ImGui::GetCursorPosY() + std::max((room.y - size.y) / 2, 0.0F)});
  ImGui::PushTextWrapPos(ImGui::GetCursorPosX() + room.x);
  text(words, color::kDim);
  ImGui::PopTextWrapPos();
}

ImVec2 size_of(std::string_view words, float wrap_width) {
  return ImGui::CalcTextSize(words.data(), words.data() + words.size(), false, wrap_width);
}

}  // namespace monitor::gui
