// The dashboard's colours, fonts and spacing.
#pragma once

#include <imgui.h>

#include "gui/state/layout.hpp"

namespace monitor::gui {

struct Palette {
  ImU32 window, card;
  ImU32 well;  // behind plots and inputs
  ImU32 line, hovered, selected;
  ImU32 text, dim;
  ImU32 blue, teal, violet;
  ImU32 other;  // of an overlaid run
  ImU32 good, warning, critical;
};

// The current theme's. Only the drawing thread uses it.
extern Palette ink;

constexpr ImU32 faded(ImU32 color, float opacity) {
  return (color & ~IM_COL32_A_MASK) | static_cast<ImU32>(opacity * 255) << IM_COL32_A_SHIFT;
}

// Lengths are multiples of the font's height, so they follow the screen's density.
inline float em(float count) { return count * ImGui::GetFontSize(); }

// The font is monospaced.
inline float character_width() { return ImGui::GetFontBaked()->GetCharAdvance('0'); }

// From 0 to 1. One that rises evenly in lightness, and one that leaves the background's colour on both
// sides of 0.5.
ImU32 rising_color(float level);
ImU32 diverging_color(float level);

void load_fonts();
void apply_theme(Theme theme, float scale);

// Heavier, and optionally larger, text for as long as it lives.
class Strong {
 public:
  explicit Strong(float size = 1);
  ~Strong() { ImGui::PopFont(); }
  Strong(const Strong&) = delete;
  Strong& operator=(const Strong&) = delete;
};

}  // namespace monitor::gui
