#include "gui/panels/step_plots.hpp"

#include <algorithm>
#include <array>
#include <cmath>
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
  setup_ticks(ImAxis_Y1, ticks_of(curve.axis, static_cast<int>(height / em(1.4F))));
  {
    const Overlay overlay;
    for_each_alert(snapshot, overlay,
                   [&](double step, Mark mark) { overlay.vertical_line(step, faded(mark.color, 0.3F)); });
    for (const double step : curve.non_finite) {
      const Health health = health_of(*bucket_near(snapshot.series, step));
      draw_mark(overlay.canvas, {overlay.x(step), overlay.top_left.y + em(0.4F)},
                {"×", health == Health::non_finite ? color::kCritical : color::kWarning});
    }
    if (is_empty && curve.non_finite.empty()) {
      overlay.canvas.AddText({overlay.top_left.x + em(0.6F), overlay.top_left.y + em(0.4F)}, color::kDim,
                             "no values");
    }
  }
  plot_curve(curve, metric == Metric::loss_scale, color);
}

void draw_legend() {
  const float width = 79 * character_width();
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
