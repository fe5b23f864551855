#include "gui/widgets/theme.hpp"

#include <implot.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

// Source Code Pro, by Adobe, under the SIL Open Font License: see gui/FONT-LICENSE.
asm(".pushsection .rodata\n"
    "regular_font: .incbin \"" MONITOR_FONT_DIR
    "/SourceCodePro-Regular.ttf\"\n"
    "strong_font: .incbin \"" MONITOR_FONT_DIR
    "/SourceCodePro-Semibold.ttf\"\n"
    "end_of_fonts:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) char regular_font[], strong_font[], end_of_fonts[];

namespace monitor::gui {
namespace {

constexpr float kFontSize = 16;

constexpr ImU32 rgb(unsigned hex) { return IM_COL32(hex >> 16, hex >> 8 & 255, hex & 255, 255); }

constexpr Palette kDark{.window = rgb(0x0D1017),
                        .card = rgb(0x161B25),
                        .well = rgb(0x10141D),
                        .line = rgb(0x2C3444),
                        .hovered = rgb(0x212939),
                        .selected = rgb(0x243656),
                        .text = rgb(0xE4E9F2),
                        .dim = rgb(0x8E99AD),
                        .blue = rgb(0x60AAFF),
                        .teal = rgb(0x48CFC7),
                        .violet = rgb(0xB896FF),
                        .other = rgb(0xE8A0C8),
                        .good = rgb(0x54BE7C),
                        .warning = rgb(0xF0B648),
                        .critical = rgb(0xFF6A6A)};

constexpr Palette kLight{.window = rgb(0xE6EAF0),
                         .card = rgb(0xFFFFFF),
                         .well = rgb(0xF4F6FA),
                         .line = rgb(0xCCD3DF),
                         .hovered = rgb(0xE9EEF7),
                         .selected = rgb(0xD0E1FB),
                         .text = rgb(0x161C28),
                         .dim = rgb(0x5A657A),
                         .blue = rgb(0x1463D2),
                         .teal = rgb(0x067D78),
                         .violet = rgb(0x7443D6),
                         .other = rgb(0xB8407F),
                         .good = rgb(0x1C8446),
                         .warning = rgb(0xA86400),
                         .critical = rgb(0xCE2430)};

ImU32 mixed(ImU32 from, ImU32 to, float share) {
  ImU32 color = 0;
  for (const int shift : {0, 8, 16, 24}) {
    color |= static_cast<ImU32>(std::lerp(from >> shift & 255, to >> shift & 255, share)) << shift;
  }
  return color;
}

void paint(ImU32 color, std::initializer_list<ImGuiCol> parts) {
  for (const ImGuiCol part : parts) ImGui::GetStyle().Colors[part] = ImColor(color);
}

void style_widgets(float scale) {
  ImGuiStyle& style = ImGui::GetStyle();
  style = ImGuiStyle();
  style.WindowPadding = {10, 8};
  style.FramePadding = {8, 3};
  style.ItemSpacing = {8, 5};
  style.CellPadding = {5, 2};
  style.WindowBorderSize = 0;
  style.ChildRounding = style.PopupRounding = 6;
  style.FrameRounding = 4;
  style.ScrollbarSize = 11;
  style.ScaleAllSizes(scale);
  style.FontSizeBase = kFontSize;
  style.FontScaleDpi = scale;

  paint(ink.text, {ImGuiCol_Text});
  paint(ink.dim, {ImGuiCol_TextDisabled, ImGuiCol_ScrollbarGrabHovered, ImGuiCol_ScrollbarGrabActive});
  paint(ink.window, {ImGuiCol_WindowBg, ImGuiCol_PopupBg});
  paint(ink.blue, {ImGuiCol_SliderGrab, ImGuiCol_SliderGrabActive, ImGuiCol_CheckMark});
  paint(ink.text, {ImGuiCol_InputTextCursor});
  paint(ink.card, {ImGuiCol_ChildBg, ImGuiCol_TableHeaderBg});
  paint(ink.well, {ImGuiCol_FrameBg});
  paint(faded(ink.well, 0.5F), {ImGuiCol_TableRowBgAlt});
  paint(ink.line, {ImGuiCol_Border, ImGuiCol_Separator, ImGuiCol_ScrollbarGrab, ImGuiCol_Button,
                   ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong});
  paint(ink.hovered, {ImGuiCol_HeaderHovered, ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive});
  paint(ink.selected, {ImGuiCol_Header, ImGuiCol_HeaderActive, ImGuiCol_ButtonHovered, ImGuiCol_ButtonActive,
                       ImGuiCol_TextSelectedBg});
  paint(0, {ImGuiCol_ScrollbarBg});
}

void style_plots(float scale) {
  ImPlotStyle& style = ImPlot::GetStyle();
  style.PlotPadding = {0, 0};
  style.PlotMinSize = {1, 1};
  style.PlotBorderSize = 0;
  style.LineWeight = 1.5F * scale;
  style.Colors[ImPlotCol_PlotBg] = ImColor(ink.well);
  ImPlot::GetInputMap().Fit = ImGuiMouseButton_COUNT - 1;  // a double click is the panels' own
}

}  // namespace

Palette ink = kDark;

ImU32 rising_color(float level) {
  return ImColor(ImPlot::SampleColormap(std::clamp(level, 0.0F, 1.0F), ImPlotColormap_Viridis));
}

ImU32 diverging_color(float level) {
  const float distance = std::min(std::abs(2 * level - 1), 1.0F);
  const ImU32 hue = level < 0.5F ? ink.blue : ink.warning;
  // Noise stays faint. Only the far end goes on towards the text's colour, and so stands out most in either
  // theme.
  constexpr float kPure = 0.6F;
  if (distance < kPure) return mixed(ink.hovered, hue, std::pow(distance / kPure, 1.8F));
  return mixed(hue, ink.text, 0.75F * (distance - kPure) / (1 - kPure));
}

void load_fonts() {
  ImFontConfig config;
  config.FontDataOwnedByAtlas = false;
  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  atlas.AddFontFromMemoryTTF(regular_font, static_cast<int>(strong_font - regular_font), kFontSize, &config);
  atlas.AddFontFromMemoryTTF(strong_font, static_cast<int>(end_of_fonts - strong_font), kFontSize, &config);
}

void apply_theme(Theme theme, float scale) {
  ink = theme == Theme::light ? kLight : kDark;
  style_widgets(scale);
  style_plots(scale);
}

Strong::Strong(float size) { ImGui::PushFont(ImGui::GetIO().Fonts->Fonts[1], kFontSize * size); }

}  // namespace monitor::gui
