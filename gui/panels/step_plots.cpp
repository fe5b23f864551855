#include "gui/panels/step_plots.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "gui/widgets/labels.hpp"
#include "gui/widgets/marks.hpp"

namespace monitor::gui {
namespace {

// Mildest first, which is the order of drawing: the worst stays on top.
constexpr std::array kHealths{std::pair{Health::finite, "finite"}, std::pair{Health::skipped, "skipped"},
                              std::pair{Health::missing, "missing"},
                              std::pair{Health::non_finite, "non-finite"}};
constexpr std::array kSeverities{query::Severity::info, query::Severity::warning, query::Severity::critical};

// Calls `draw` with the step of each alert in sight, once for each pixel column and severity.
template <class Draw>
void for_each_alert(const Snapshot& snapshot, const Overlay& overlay, Draw draw) {
  for (const query::Severity severity : kSeverities) {
    float drawn = -1;
    for (const query::Alert& alert : snapshot.alerts) {
      if (alert.severity != severity) continue;
      const auto step = static_cast<double>(alert.step);
      if (std::exchange(drawn, overlay.x(step)) != overlay.x(step)) draw(step, mark_of(severity));
    }
  }
}

void shade_compressed(const Overlay& overlay, double from, double to) {
  const ImVec2 top_left{overlay.top_left.x, std::round(ImPlot::PlotToPixels(0, to).y)};
  const ImVec2 bottom_right{overlay.bottom_right.x, std::round(ImPlot::PlotToPixels(0, from).y)};
  overlay.canvas.AddRectFilled(top_left, bottom_right, faded(color::kLine, 0.5F));
  overlay.canvas.AddText({top_left.x + em(0.5F), bottom_right.y - em(1.1F)}, faded(color::kDim, 0.7F),
                         "compressed");
}

// Leaves out a cross that would overlap one of its own colour.
void mark_non_finite(const Overlay& overlay, const query::Series& series, const std::vector<double>& steps) {
  float last_x = 0;
  ImU32 last_color = 0;
  for (const double step : steps) {
    const bool is_damage = health_of(*bucket_near(series, step)) == Health::non_finite;
    const Mark cross{"×", is_damage ? color::kCritical : color::kWarning};
    if (cross.color == last_color && overlay.x(step) - last_x < character_width()) continue;
    last_x = overlay.x(step);
    last_color = cross.color;
    draw_mark(overlay.canvas, {last_x, overlay.top_left.y + em(0.35F)}, cross);
  }
}

void plot_curve(const Curve& curve, bool as_stairs, ImU32 color) {
  const Points& line = curve.line;
  const auto count = static_cast<int>(line.steps.size());
  ImPlot::SetNextLineStyle(ImColor(color));
  if (as_stairs) {
    ImPlot::PlotStairs("line", line.steps.data(), line.positions.data(), count);
  } else {
    ImPlot::PlotLine("line", line.steps.data(), line.positions.data(), count);
  }
  ImPlot::SetNextMarkerStyle(ImPlotMarker_Circle, em(0.1F), ImColor(color), 0);
  ImPlot::PlotScatter("dots", curve.dots.steps.data(), curve.dots.positions.data(),
                      static_cast<int>(curve.dots.steps.size()));
}

}  // namespace

void plot_health(const Snapshot& snapshot) {
  ImPlot::SetupAxis(ImAxis_Y1, nullptr, kBareAxis | ImPlotAxisFlags_NoDecorations | ImPlotAxisFlags_Lock);
  const Overlay overlay;
  const float middle = (overlay.top_left.y + overlay.bottom_right.y) / 2;
  for (const auto& [health, label] : kHealths) {
    for (const query::Bucket& bucket : snapshot.series.buckets) {
      if (health_of(bucket) != health) continue;
      // A gap is counted at its last step.
      const double first = std::min(static_cast<double>(bucket.first_step),
                                    static_cast<double>(bucket.last_step) + 1 - bucket.gap_steps);
      const float left = overlay.x(first - 0.5);
      const float right = overlay.x(static_cast<double>(bucket.last_step) + 0.5);
      draw_health(overlay.canvas, {left, middle},
                  {std::max(right, left + std::round(em(0.12F))), overlay.bottom_right.y}, health);
    }
  }
  for_each_alert(snapshot, overlay, [&](double step, Mark mark) {
    draw_mark(overlay.canvas, {overlay.x(step), (overlay.top_left.y + middle) / 2}, mark);
  });
}

void plot_metric(const Snapshot& snapshot, Metric metric, Span span, ImU32 color, float height) {
  const Curve curve = curve_of(snapshot.series, metric, span);
  const bool is_empty = std::ranges::all_of(curve.line.positions, [](double y) { return std::isnan(y); });
  ImPlot::SetupAxis(ImAxis_Y1, nullptr, kBareAxis | (is_empty ? ImPlotAxisFlags_NoDecorations : 0));
  ImPlot::SetupAxisLimits(ImAxis_Y1, curve.axis.limits.from, curve.axis.limits.to, ImPlotCond_Always);
  std::vector<Tick> ticks = ticks_of(curve.axis, static_cast<int>(height / em(1.1F)));
  // A label at the very edge would crowd the next plot's.
  const double edge = curve.axis.limits.size() * std::min(em(0.45F) / height, 0.08F);
  const Span inside{curve.axis.limits.from + edge, curve.axis.limits.to - edge};
  std::erase_if(ticks, [&](const Tick& tick) { return !inside.contains(tick.position); });
  setup_ticks(ImAxis_Y1, ticks);
  {
    const Overlay overlay;
    const Axis& axis = curve.axis;
    if (axis.factor_below < 1) shade_compressed(overlay, axis.limits.from, axis.usual.from);
    if (axis.factor_above < 1) shade_compressed(overlay, axis.usual.to, axis.limits.to);
    for_each_alert(snapshot, overlay,
                   [&](double step, Mark mark) { overlay.vertical_line(step, faded(mark.color, 0.3F)); });
    mark_non_finite(overlay, snapshot.series, curve.non_finite);
    if (is_empty && curve.non_finite.empty()) {
      overlay.canvas.AddText({overlay.top_left.x + em(0.6F), overlay.top_left.y + em(0.4F)}, color::kDim,
                             "no values");
    }
  }
  plot_curve(curve, metric == Metric::loss_scale, color);
}

void draw_legend() {
  std::size_t characters = 0;  // each entry has a mark, a space, its label and a gap of two
  for (const auto& [health, label] : kHealths) characters += std::strlen(label) + 4;
  for (const query::Severity severity : kSeverities) characters += query::name_of(severity).size() + 4;
  const float width = static_cast<float>(characters - 2) * character_width();
  ImGui::SameLine();
  const float spare = ImGui::GetContentRegionAvail().x - width;
  if (spare < 0) ImGui::NewLine();
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(spare, 0.0F));
  for (const auto& [health, label] : kHealths) {
    ImGui::Dummy({character_width(), em(0.85F)});
    draw_health(*ImGui::GetWindowDrawList(), ImGui::GetItemRectMin(), ImGui::GetItemRectMax(), health);
    ImGui::SameLine(0, character_width());
    text(label, color::kDim);
    ImGui::SameLine(0, 2 * character_width());
  }
  for (const query::Severity severity : kSeverities) {
    text(mark_of(severity).symbol, mark_of(severity).color);
    ImGui::SameLine(0, character_width());
    text(query::name_of(severity), color::kDim);
    if (severity != kSeverities.back()) ImGui::SameLine(0, 2 * character_width());
  }
}

}  // namespace monitor::gui
