#include "gui/widgets/theme.hpp"

#include <implot.h>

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

void paint(ImU32 color, std::initializer_list<ImGuiCol> parts) {
  for (const ImGuiCol part : parts) ImGui::GetStyle().Colors[part] = ImColor(color);
}

void style_widgets(float scale) {
  ImGuiStyle& style = ImGui::GetStyle();
  style = ImGuiStyle();
  style.WindowPadding = {12, 10};
  style.FramePadding = {10, 4};
  style.ItemSpacing = {8, 5};
  style.CellPadding = {6, 3};
  style.WindowBorderSize = 0;
  style.ChildRounding = style.PopupRounding = 6;
  style.FrameRounding = 4;
  style.ScrollbarSize = 11;
  style.ScaleAllSizes(scale);
  style.FontSizeBase = kFontSize;
  style.FontScaleDpi = scale;

  paint(color::kText, {ImGuiCol_Text});
  paint(color::kDim, {ImGuiCol_TextDisabled, ImGuiCol_ScrollbarGrabHovered, ImGuiCol_ScrollbarGrabActive});
  paint(color::kWindow, {ImGuiCol_WindowBg, ImGuiCol_PopupBg});
  paint(color::kCard, {ImGuiCol_ChildBg, ImGuiCol_TableHeaderBg});
  paint(color::kWell, {ImGuiCol_FrameBg});
  paint(faded(color::kWell, 0.5F), {ImGuiCol_TableRowBgAlt});
  paint(color::kLine, {ImGuiCol_Border, ImGuiCol_Separator, ImGuiCol_ScrollbarGrab, ImGuiCol_Button,
                       ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong});
  paint(color::kHovered, {ImGuiCol_HeaderHovered});
  paint(color::kSelected,
        {ImGuiCol_Header, ImGuiCol_HeaderActive, ImGuiCol_ButtonHovered, ImGuiCol_ButtonActive});
  paint(0, {ImGuiCol_ScrollbarBg});
}

void style_plots(float scale) {
  ImPlotStyle& style = ImPlot::GetStyle();
  style.PlotPadding = {0, 0};
  style.PlotMinSize = {1, 1};
  style.PlotBorderSize = 0;
  style.LabelPadding = {7 * scale, 4 * scale};
  style.AnnotationPadding = {5 * scale, 1 * scale};
  style.LineWeight = 1.5F * scale;
  style.MinorAlpha = 1;  // ImPlot takes the ticks that it is given for minor ones
  style.Colors[ImPlotCol_PlotBg] = ImColor(color::kWell);
  style.Colors[ImPlotCol_AxisText] = ImColor(color::kDim);
  style.Colors[ImPlotCol_AxisGrid] = ImColor(faded(color::kLine, 0.55F));
  ImPlot::GetInputMap().Fit = ImGuiMouseButton_COUNT - 1;  // a double click is the panels' own
}

}  // namespace

void load_fonts() {
  ImFontConfig config;
  config.FontDataOwnedByAtlas = false;
  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  atlas.AddFontFromMemoryTTF(regular_font, static_cast<int>(strong_font - regular_font), kFontSize, &config);
  atlas.AddFontFromMemoryTTF(strong_font, static_cast<int>(end_of_fonts - strong_font), kFontSize, &config);
}

void apply_theme(float scale) {
  style_widgets(scale);
  style_plots(scale);
}

Strong::Strong(float size) { ImGui::PushFont(ImGui::GetIO().Fonts->Fonts[1], kFontSize * size); }

}  // namespace monitor::gui
