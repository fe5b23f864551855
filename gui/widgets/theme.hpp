// The dashboard's colours, fonts and spacing.
#pragma once

#include <imgui.h>

namespace monitor::gui {

namespace color {
inline constexpr ImU32 kWindow = IM_COL32(13, 16, 23, 255);
inline constexpr ImU32 kCard = IM_COL32(22, 27, 37, 255);
inline constexpr ImU32 kWell = IM_COL32(16, 20, 29, 255);  // behind plots and inputs
inline constexpr ImU32 kLine = IM_COL32(44, 52, 68, 255);
inline constexpr ImU32 kHovered = IM_COL32(33, 41, 57, 255);
inline constexpr ImU32 kSelected = IM_COL32(36, 54, 86, 255);
inline constexpr ImU32 kText = IM_COL32(228, 233, 242, 255);
inline constexpr ImU32 kDim = IM_COL32(142, 153, 173, 255);
inline constexpr ImU32 kBlue = IM_COL32(96, 170, 255, 255);
inline constexpr ImU32 kTeal = IM_COL32(72, 207, 199, 255);
inline constexpr ImU32 kViolet = IM_COL32(184, 150, 255, 255);
inline constexpr ImU32 kGood = IM_COL32(84, 190, 124, 255);
inline constexpr ImU32 kWarning = IM_COL32(240, 182, 72, 255);
inline constexpr ImU32 kCritical = IM_COL32(255, 106, 106, 255);
}  // namespace color

constexpr ImU32 faded(ImU32 color, float opacity) {
  return (color & ~IM_COL32_A_MASK) | static_cast<ImU32>(opacity * 255) << IM_COL32_A_SHIFT;
}

// Lengths are multiples of the font's height, so they follow the screen's density.
inline float em(float count) { return count * ImGui::GetFontSize(); }

// The font is monospaced.
inline float character_width() { return ImGui::CalcTextSize("0").x; }

void load_fonts();
void apply_theme(float scale);

// Heavier, and optionally larger, text for as long as it lives.
class Strong {
 public:
  explicit Strong(float size = 1);
  ~Strong() { ImGui::PopFont(); }
  Strong(const Strong&) = delete;
  Strong& operator=(const Strong&) = delete;
};

}  // namespace monitor::gui
