#include "gui/widgets/plot.hpp"

#include <implot.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "gui/widgets/labels.hpp"

namespace monitor::gui {
namespace {

// Far outside the box a pixel's place no longer matters, and would not fit a float.
float pixel(double share, float from, float to) {
  return std::round(std::lerp(from, to, static_cast<float>(std::clamp(share, -100.0, 100.0))));
}

bool overlap(const Box& a, const Box& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

}  // namespace

Plot::Outside::Outside() {
  const ImVec2 corner = ImGui::GetWindowPos();
  const ImVec2 size = ImGui::GetWindowSize();
  ImGui::GetWindowDrawList()->PushClipRect(corner, {corner.x + size.x, corner.y + size.y});
}

Plot::Plot(const char* id, Box place, Span across, Span up, double least_width)
    : canvas(*ImGui::GetWindowDrawList()), box(place), across_(across), up_(up) {
  ImGui::SetCursorScreenPos(box.top_left());
  // ImPlot would take any turn of the wheel, of ten notches or a touchpad's tenth, for one notch.
  ImPlot::GetInputMap().ZoomRate = 0.35F * std::abs(ImGui::GetIO().MouseWheel);
  open_ = ImPlot::BeginPlot(id, box.size(), ImPlotFlags_CanvasOnly | ImPlotFlags_NoFrame);
  if (open_) {
    constexpr ImPlotAxisFlags kBare = ImPlotAxisFlags_NoDecorations | ImPlotAxisFlags_NoHighlight;
    ImPlot::SetupAxes(nullptr, nullptr, kBare, kBare);
    ImPlot::SetupAxisLimits(ImAxis_Y1, up.from, up.to, ImPlotCond_Always);
    if (least_width > 0) {
      ImPlot::SetupAxisLinks(ImAxis_X1, &across_.from, &across_.to);
      ImPlot::SetupAxisZoomConstraints(ImAxis_X1, least_width, 0x1p64);
    } else {
      ImPlot::SetupAxisLimits(ImAxis_X1, across.from, across.to, ImPlotCond_Always);
    }
    const ImPlotRange shown = ImPlot::GetPlotLimits().X;
    across_ = {shown.Min, shown.Max};
    hovered_ = ImPlot::IsPlotHovered();
  }
  canvas.PushClipRect(box.top_left(), box.bottom_right(), true);
}

Plot::~Plot() {
  for (const Note& note : notes_) {
    if (note.words.empty()) continue;
    text_at({note.place.left + em(0.2F), note.place.top}, {0, 0}, note.words, note.color,
            faded(ink.well, 0.8F));
  }
  canvas.PopClipRect();
  if (open_) ImPlot::EndPlot();
}

double Plot::mouse_x() const {
  return across_.from + across_.size() * (ImGui::GetMousePos().x - box.left) / box.size().x;
}

double Plot::mouse_y() const {
  return up_.from + up_.size() * (box.bottom - ImGui::GetMousePos().y) / box.size().y;
}

float Plot::x(double place) const {
  return pixel((place - across_.from) / across_.size(), box.left, box.right);
}

float Plot::y(double place) const { return pixel((place - up_.from) / up_.size(), box.bottom, box.top); }

void Plot::ticks_below(const std::vector<Tick>& ticks, bool labelled) const {
  for (const Tick& tick : ticks) vertical_line(tick.position, faded(ink.line, 0.55F));
  if (!labelled) return;
  const Outside outside;
  float taken = box.left - em(1);
  for (const Tick& tick : ticks) {
    const float middle = x(tick.position);
    const float half = size_of(tick.label).x / 2;
    if (middle - half < taken || middle + half > box.right + em(0.3F)) continue;
    text_at({middle, box.bottom + em(0.2F)}, {0.5F, 0}, tick.label, ink.dim);
    taken = middle + half + em(0.6F);
  }
}

void Plot::ticks_left(const std::vector<Tick>& ticks, float margin) const {
  const Outside outside;
  float taken = box.top + margin - em(0.3F);
  for (const Tick& tick : std::views::reverse(ticks)) {
    const float middle = y(tick.position);
    if (middle - em(0.5F) < taken || middle + em(0.3F) > box.bottom - margin) continue;
    canvas.AddRectFilled({box.left, middle}, {box.right, middle + hairline()}, faded(ink.line, 0.55F));
    text_at({box.left - em(0.35F), middle}, {1, 0.5F}, tick.label, ink.dim);
    taken = middle + em(0.4F);
  }
}

void Plot::line(std::span<const double> xs, std::span<const double> ys, ImU32 color, bool as_stairs) const {
  if (!open_) return;
  const auto count = static_cast<int>(xs.size());
  ImGui::PushID(static_cast<int>(color));
  ImPlot::SetNextLineStyle(ImColor(color));
  as_stairs ? ImPlot::PlotStairs("line", xs.data(), ys.data(), count)
            : ImPlot::PlotLine("line", xs.data(), ys.data(), count);
  ImGui::PopID();
  // A value with a break on both sides would not show.
  const auto is_break = [&](int i) { return i < 0 || i >= count || std::isnan(ys[i]); };
  for (int i = 0; i < count; ++i) {
    if (is_break(i) || !is_break(i - 1) || !is_break(i + 1)) continue;
    canvas.AddCircleFilled({x(xs[i]), y(ys[i])}, em(0.11F), color, 6);
  }
}

void Plot::vertical_line(double place, ImU32 color) const {
  const float left = x(place);
  canvas.AddRectFilled({left, box.top}, {left + hairline(), box.bottom}, color);
}

void Plot::dashed_line(ImVec2 from, ImVec2 to, ImU32 color) const {
  const float length = std::hypot(to.x - from.x, to.y - from.y);
  const auto at = [&](float along) {
    const float share = std::min(along / length, 1.0F);
    return ImVec2(std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share));
  };
  const float period = em(0.6F);
  for (int dash = 0; dash * period < length; ++dash) {
    canvas.AddLine(at(dash * period), at((dash + 0.6F) * period), color, hairline());
  }
}

void Plot::say(std::string_view words) const {
  const float width = box.size().x - em(1);
  const ImVec2 size = size_of(words, width);
  canvas.AddText(
      nullptr, 0,
      {std::round((box.left + box.right - size.x) / 2), std::round((box.top + box.bottom - size.y) / 2)},
      ink.dim, words.data(), words.data() + words.size(), width);
}

bool Plot::note(ImVec2 point, ImVec2 anchor, std::string_view words, ImU32 color) {
  const ImVec2 size{size_of(words).x + em(0.4F), ImGui::GetTextLineHeight()};
  if (size.x > box.width() || size.y > box.height()) return false;
  const float left = std::clamp(point.x - anchor.x * size.x, box.left, box.right - size.x);
  const float top = std::clamp(point.y - anchor.y * size.y, box.top, box.bottom - size.y);
  const Box place{left, top, left + size.x, top + size.y};
  if (std::ranges::any_of(notes_, [&](const Note& other) { return overlap(place, other.place); }))
    return false;
  notes_.push_back({place, std::string(words), color});
  return true;
}

}  // namespace monitor::gui
