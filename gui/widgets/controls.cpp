#include "gui/widgets/controls.hpp"

#include <imgui.h>
#include <imgui_stdlib.h>

#include "gui/widgets/labels.hpp"

namespace monitor::gui {

bool pressed(ImGuiKey key, bool repeats) {
  const ImGuiIO& io = ImGui::GetIO();
  return !io.WantTextInput && !io.KeyCtrl && !io.KeyAlt && ImGui::IsKeyPressed(key, repeats);
}

bool typed(char character) {
  const ImGuiIO& io = ImGui::GetIO();
  return !io.WantTextInput && io.InputQueueCharacters.contains(character);
}

float choice_width(std::string_view label) { return size_of(label).x + 2 * ImGui::GetStyle().FramePadding.x; }

bool choice(std::string_view label, bool chosen, std::string_view help) {
  ImGui::PushID(label.data(), label.data() + label.size());
  ImGui::PushStyleColor(ImGuiCol_Button, chosen ? ink.selected : faded(ink.line, 0.4F));
  const bool clicked = ImGui::Button("##choice", {choice_width(label), 0});
  ImGui::PopStyleColor();
  ImGui::PopID();
  const ImVec2 from = ImGui::GetItemRectMin();
  const ImVec2 to = ImGui::GetItemRectMax();
  text_at({(from.x + to.x) / 2, (from.y + to.y) / 2}, {0.5F, 0.5F}, label, chosen ? ink.text : ink.dim);
  if (chosen) ImGui::GetWindowDrawList()->AddRectFilled({from.x, to.y - em(0.12F)}, to, ink.blue);
  if (!help.empty()) hint(help);
  return clicked;
}

void either(std::string_view first_label, std::string_view second_label, bool& second,
            std::string_view help) {
  if (choice(first_label, !second, help)) second = false;
  ImGui::SameLine(0, em(0.1F));
  if (choice(second_label, second, help)) second = true;
}

void filter_box(std::string& words, float width) {
  ImGui::SetNextItemWidth(width);
  if (typed('/')) ImGui::SetKeyboardFocusHere();
  ImGui::InputTextWithHint("##filter", "/ to filter", &words, ImGuiInputTextFlags_EscapeClearsAll);
}

bool at_line_end(float width) {
  ImGui::SameLine();
  const float spare = ImGui::GetContentRegionAvail().x - width;
  if (spare < 0) {
    ImGui::NewLine();
    return false;
  }
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + spare);
  return true;
}

}  // namespace monitor::gui
