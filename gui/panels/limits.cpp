#include "gui/panels/limits.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace monitor::gui {
namespace {

bool applies(const query::Rule& rule, Watched watched) {
  if (rule.metric != watched.metric) return false;
  if (watched.tensor == nullptr) return rule.tensors.empty();
  return model::watches(rule, watched.tensor->name) &&
         (!rule.kind || watched.tensor->kind.empty() || rule.kind == watched.tensor->kind);
}

std::string bound_text(const query::Rule& rule, double bound) {
  if (rule.relative) return brief(bound) + "×";
  return rule.metric == "loss_scale" ? scale_text(bound)
         : std::abs(bound) >= 1e5    ? compact(bound)
                                     : brief(bound);
}

// The value at which a relative rule is met: past its factor, and past its deviations too.
double threshold_of(const query::Rule& rule, const model::Baseline& baseline, double factor, bool above) {
  const double usual = baseline.usual();
  if (!rule.deviations || !(usual > 0)) return usual * factor;
  const double by_noise = std::exp(*rule.deviations / baseline.deviations(usual * std::numbers::e));
  return usual * (above ? std::max(factor, by_noise) : std::min(factor, 1 / by_noise));
}

// A vertex every few pixels. The daemon judges single steps, so where buckets hold several this is an
// estimate.
std::vector<ImVec2> course_of(const query::Rule& rule, double bound, bool above, const Plot& plot,
                              const Axis& axis, const query::Series& series, Metric metric) {
  if (!rule.relative) {
    const float y = plot.y(axis.position(bound));
    return {{plot.box.left, y}, {plot.box.right, y}};
  }
  std::vector<ImVec2> points;
  model::Baseline baseline(
      std::max<std::uint64_t>(rule.window / series.width, model::Baseline::kFewestValues));
  for (const query::Bucket& bucket : series.buckets) {
    const auto& extent = extent_of(bucket, metric);
    if (!extent) continue;
    const float x = plot.x(middle_of(bucket));
    if (baseline.is_ready() && (points.empty() || x - points.back().x >= em(0.6F))) {
      points.emplace_back(x, plot.y(axis.position(threshold_of(rule, baseline, bound, above))));
    }
    const double value = extent->min / 2 + extent->max / 2;
    const bool is_held = rule.hold && (above ? baseline.ratio(value) > bound : baseline.ratio(value) < bound);
    if (!is_held) baseline.add(value);
  }
  return points;
}

bool is_inside(const Plot& plot, ImVec2 point) { return point.y > plot.box.top && point.y < plot.box.bottom; }

// At the first free place along the line, or along the edge beyond which it lies. The newest steps stay
// clear.
bool place_label(Plot& plot, const std::string& label, ImU32 color, bool above,
                 const std::vector<ImVec2>& points) {
  constexpr int kPlaces = 40;
  for (const float side : {1.0F, 0.0F}) {
    for (int place = 0; place < kPlaces; ++place) {
      const float x = plot.box.left + plot.box.width() * place / kPlaces;
      if (x + size_of(label).x > plot.box.right - plot.box.width() / 8) break;
      const auto next = std::ranges::lower_bound(points, x, {}, &ImVec2::x);
      const ImVec2 point = next != points.end() ? *next : ImVec2(x, above ? plot.box.top : plot.box.bottom);
      const char* arrow = is_inside(plot, point) ? "" : point.y <= plot.box.top ? "↑ " : "↓ ";
      if (plot.note({x, point.y}, {0, side}, arrow + label, color)) return true;
    }
  }
  return false;
}

// A line that there is no room to name is left out.
void draw_limit(Plot& plot, const query::Rule& rule, double bound, bool above,
                const std::vector<ImVec2>& points) {
  const ImU32 color = mark_of(rule.severity).color;
  const std::string name = fitted(rule.name, em(12));
  const std::string label = name + (above ? " > " : " < ") + bound_text(rule, bound);
  if (!place_label(plot, label, color, above, points) && !place_label(plot, name, color, above, points))
    return;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (is_inside(plot, points[i - 1]) && is_inside(plot, points[i]))
      plot.dashed_line(points[i - 1], points[i], faded(color, 0.8F));
  }
}

}  // namespace

void draw_limits(const Frame& frame, StepPlot& plot, const Axis& axis, Watched watched,
                 const query::Series& series, Metric metric) {
  if (frame.rules == nullptr) return;
  for (const query::Rule& rule : *frame.rules) {
    if (!applies(rule, watched)) continue;
    for (const bool above : {true, false}) {
      const std::optional<double> bound = above ? rule.above : rule.below;
      if (bound)
        draw_limit(plot, rule, *bound, above, course_of(rule, *bound, above, plot, axis, series, metric));
    }
  }
}

std::string condition_of(const query::Rule& rule) {
  std::string words = rule.metric;
  for (const std::string& glob : rule.tensors)
    words += (&glob == &rule.tensors.front() ? " of " : ", ") + glob;
  if (rule.above) words += " above " + bound_text(rule, *rule.above);
  if (rule.below) words += (rule.above ? " or below " : " below ") + bound_text(rule, *rule.below);
  if (rule.relative && (rule.above || rule.below)) words += " its baseline";
  if (rule.deviations) {
    words += rule.above || rule.below ? ", by " + brief(rule.deviations) + "σ"
                                      : " " + brief(rule.deviations) + "σ from its baseline";
  }
  return rule.for_steps > 1 ? words + " for " + counted(rule.for_steps, "step") : words;
}

}  // namespace monitor::gui
