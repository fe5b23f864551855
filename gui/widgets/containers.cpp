#include "gui/widgets/containers.hpp"

#include <imgui_internal.h>

namespace monitor::gui {

Card::Card(const char* id, ImVec2 size) {
  ImGui::BeginChild(id, size, ImGuiChildFlags_AlwaysUseWindowPadding,
                    ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse);
}

Entry::Entry(int id, float content_height, bool selected) {
  const ImVec2 start = ImGui::GetCursorScreenPos();
  const ImVec2 size{ImMax(ImGui::GetContentRegionAvail().x, 1.0F), content_height + 2 * padding()};
  end_ = {start.x, start.y + size.y};
  ImGui::PushID(id);
  clicked_ = ImGui::InvisibleButton("entry", size);
  visible_ = ImGui::IsItemVisible();
  if (selected || ImGui::IsItemHovered()) {
    ImGui::GetWindowDrawList()->AddRectFilled(start, ImGui::GetItemRectMax(),
                                              selected ? color::kSelected : color::kHovered, em(0.25F));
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
