#include "gui/widgets/containers.hpp"

#include <imgui_internal.h>

namespace monitor::gui {

namespace {

// Moves a divider with the mouse, along the horizontal (0) or vertical (1) axis.
void drag_divider(const char* id, Box handle, int axis, float start, float length, float& share) {
  ImGui::SetCursorScreenPos(handle.top_left());
  ImGui::InvisibleButton(id, handle.size());
  if (!ImGui::IsItemHovered() && !ImGui::IsItemActive()) return;
  ImGui::SetMouseCursor(axis == 0 ? ImGuiMouseCursor_ResizeEW : ImGuiMouseCursor_ResizeNS);
  ImGui::GetWindowDrawList()->AddRectFilled(handle.top_left(), handle.bottom_right(), ink.selected);
  if (ImGui::IsItemActive() && ImGui::IsMouseDragging(ImGuiMouseButton_Left, 1)) {
    share = std::clamp((ImGui::GetMousePos()[axis] - card_gap() / 2 - start) / length, 0.0F, 1.0F);
  }
}

// Neither side can be dragged out of reach.
float first_length(float length, float share, float least) {
  least = std::min(least, length / 3);
  return std::clamp(length * share, least, std::max(length - least, least));
}

}  // namespace

Box Box::remaining() {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const ImVec2 room = ImGui::GetContentRegionAvail();
  return {corner.x, corner.y, corner.x + room.x, corner.y + room.y};
}

Box Box::cut_top(float length, float gap) {
  const Box strip{left, top, right, std::min(top + std::round(length), bottom)};
  top = std::min(strip.bottom + std::round(gap), bottom);
  return strip;
}

Box Box::cut_bottom(float length, float gap) {
  const Box strip{left, std::max(bottom - std::round(length), top), right, bottom};
  bottom = std::max(strip.top - std::round(gap), top);
  return strip;
}

Box Box::cut_left(float length, float gap) {
  const Box strip{left, top, std::min(left + std::round(length), right), bottom};
  left = std::min(strip.right + std::round(gap), right);
  return strip;
}

Box Box::cut_right(float length, float gap) {
  const Box strip{std::max(right - std::round(length), left), top, right, bottom};
  right = std::max(strip.left - std::round(gap), left);
  return strip;
}

Box split_top(const char* id, Box& box, float& share) {
  const Box whole = box;
  const Box first = box.cut_top(first_length(whole.size().y, share, em(9)));
  drag_divider(id, box.cut_top(card_gap()), 1, whole.top, whole.size().y, share);
  return first;
}

Box split_left(const char* id, Box& box, float& share) {
  const Box whole = box;
  const Box first = box.cut_left(first_length(whole.size().x, share, em(15)));
  drag_divider(id, box.cut_left(card_gap()), 0, whole.left, whole.size().x, share);
  return first;
}

Card::Card(const char* id, Box box, bool scrolls) {
  ImGui::SetCursorScreenPos(box.top_left());
  ImGui::BeginChild(id, box.size(), ImGuiChildFlags_AlwaysUseWindowPadding,
                    scrolls ? 0 : ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse);
}

void table_headings() {
  ImGui::PushStyleColor(ImGuiCol_Text, ink.dim);
  ImGui::TableHeadersRow();
  ImGui::PopStyleColor();
}

bool table_row(int id, bool selected) {
  ImGui::TableNextRow();
  ImGui::TableNextColumn();
  ImGui::PushID(id);
  const bool clicked = ImGui::Selectable(
      "##row", selected, ImGuiSelectableFlags_SpanAllColumns | ImGuiSelectableFlags_AllowOverlap);
  ImGui::PopID();
  return clicked;
}

Entry::Entry(int id, float content_height, bool selected) {
  const ImVec2 start = ImGui::GetCursorScreenPos();
  const ImVec2 size{ImMax(ImGui::GetContentRegionAvail().x, 1.0F), content_height + 2 * padding()};
  end_ = {start.x, start.y + size.y};
  ImGui::PushID(id);
  clicked_ = ImGui::InvisibleButton("entry", size);
  hovered_ = ImGui::IsItemHovered();
  if (selected || hovered_) {
    ImGui::GetWindowDrawList()->AddRectFilled(start, ImGui::GetItemRectMax(),
                                              selected ? ink.selected : ink.hovered, em(0.25F));
  }
  ImGui::SetCursorScreenPos({start.x + padding(), start.y + padding()});
  ImGui::BeginGroup();
  ImGui::GetCurrentWindow()->ContentRegionRect.Max.x -= padding();
}

Entry::~Entry() {
  ImGui::GetCurrentWindow()->ContentRegionRect.Max.x += padding();
  ImGui::EndGroup();
  ImGui::SetCursorScreenPos({end_.x, end_.y - ImGui::GetStyle().ItemSpacing.y});
  ImGui::Dummy({0, 0});
  ImGui::PopID();
}

}  // namespace monitor::gui
