#include "gui/panels/lanes.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "kernels/core/formatted.hpp"
#include "libmonitor/plot/heat.hpp"

namespace monitor::gui {
namespace {

// Mildest first, which is the order of drawing: the worst stays on top.
constexpr std::array kHealths{std::pair{Health::finite, "finite"}, std::pair{Health::skipped, "skipped"},
                              std::pair{Health::missing, "missing"},
                              std::pair{Health::non_finite, "non-finite"}};

constexpr float kOverlayOpacity = 0.6F;

float gutter_width() { return 22 * character_width(); }

struct Lane {
  const char* label;
  const char* metric;  // as rules name it
  ImU32 Palette::* color;
  std::optional<double> query::StepRow::* value;
};

// In the order of Metric.
constexpr std::array kLanes{Lane{"loss", "loss", &Palette::blue, &query::StepRow::loss},
                            Lane{"gradient norm", "grad_norm", &Palette::teal, &query::StepRow::grad_norm},
                            Lane{"loss scale", "loss_scale", &Palette::violet, &query::StepRow::loss_scale}};

const Lane& lane_of(Metric metric) { return kLanes.at(static_cast<std::size_t>(metric)); }

// Entries that do not fit are left out.
void draw_legend(Box line, bool with_decisions) {
  const auto entry = [&](std::string_view label, const std::function<void(Box)>& draw_sign) {
    if (size_of(label).x + 2 * character_width() > line.width()) return;
    draw_sign(line.cut_left(character_width(), character_width()));
    text_at(line.cut_left(size_of(label).x, 2 * character_width()).top_left(), {0, 0}, label, ink.dim);
  };
  const auto marked = [&](auto state) {
    entry(query::name_of(state),
          [&](Box sign) { text_at(sign.top_left(), {0, 0}, mark_of(state).symbol, mark_of(state).color); });
  };
  for (const auto& [health, label] : kHealths) {
    entry(label, [&, shown = health](Box sign) {
      draw_health(*ImGui::GetWindowDrawList(), sign.top_left(), {sign.right, sign.top + em(0.85F)}, shown);
    });
  }
  using enum query::Severity;
  for (const auto severity : {info, warning, critical}) marked(severity);
  if (!with_decisions) return;
  using enum query::Decision;
  for (const auto decision : {grow, backoff, hold, reset}) marked(decision);
}

std::string value_text(const query::StepRow& step, Metric metric) {
  if (metric == Metric::grad_norm && step.non_finite_count > 0) return "non-finite";
  return brief(step.*lane_of(metric).value);
}

void draw_values(const Frame& frame, Metric metric, Box gutter) {
  const Lane& lane = lane_of(metric);
  const auto& step = frame.snapshot.step;
  const auto write = [&](std::string_view words, ImU32 color) {
    if (gutter.height() >= em(1)) text_at(gutter.cut_top(em(1.1F)).top_left(), {0, 0}, words, color);
  };
  const bool inferred = metric == Metric::loss && step && step->loss_inferred;
  if (inferred && ImGui::IsMouseHoveringRect(gutter.top_left(), gutter.bottom_right())) {
    tooltip("The trainer logs no loss. This is the unscaled sum of what it called backward() on.");
  }
  write(inferred ? "loss, inferred" : lane.label, ink.dim);
  if (step) {
    const bool is_bad = metric == Metric::grad_norm ? step->non_finite_count > 0
                                                    : !std::isfinite(((*step).*lane.value).value_or(0));
    const Strong strong(1.25F);
    write(value_text(*step, metric), is_bad ? ink.critical : ink.*lane.color);
  }
  if (frame.overlay_step != nullptr) write("vs " + value_text(*frame.overlay_step, metric), ink.other);
}

void describe(const Frame& frame, double place) {
  const query::Bucket* bucket = bucket_near(frame.snapshot.series, place);
  if (bucket == nullptr || !ImGui::BeginTooltip()) return;
  const query::Bucket* other = frame.overlay != nullptr ? bucket_near(*frame.overlay, place) : nullptr;
  if (other != nullptr && (other->last_step < bucket->first_step || other->first_step > bucket->last_step))
    other = nullptr;
  const auto row = [](std::string_view label, std::string_view value, ImU32 color = ink.text) {
    field(formatted("{:15}", label), value, color);
  };
  title(steps_text(bucket->first_step, bucket->last_step));
  for (const Metric metric : {Metric::loss, Metric::grad_norm, Metric::loss_scale}) {
    row(lane_of(metric).label, extent_text(extent_of(*bucket, metric)), ink.*lane_of(metric).color);
    if (other != nullptr) row("  overlaid run", extent_text(extent_of(*other, metric)), ink.other);
  }
  for (const auto& [label, steps] : {std::pair{"bad gradient", bucket->non_finite_steps},
                                     {"bad loss", bucket->non_finite_loss_steps},
                                     {"skipped", bucket->skipped_steps},
                                     {"no gradient", bucket->absent_steps},
                                     {"lacking a rank", bucket->incomplete_steps},
                                     {"lost", bucket->gap_steps}}) {
    if (steps > 0) row(label, counted(steps, "step"));
  }
  const auto list = [&](std::string_view label, const auto& events, auto name_of) {
    const auto inside = [&](const auto& event) {
      return bucket->first_step <= event.step && event.step <= bucket->last_step;
    };
    const auto count = std::ranges::count_if(events, inside);
    if (count == 0) return;
    const std::string first(name_of(*std::ranges::find_if(events, inside)));
    row(label, count == 1 ? first : formatted("{} and {} more", first, count - 1));
  };
  list("alert", frame.snapshot.alerts, [](const query::Alert& alert) { return printable(alert.rule); });
  list("scale decision", frame.snapshot.decisions,
       [](const auto& made) { return query::name_of(made.decision); });
  ImGui::EndTooltip();
}

void draw_marks(const Snapshot& snapshot, Metric metric, const Curve& curve, Plot& plot) {
  MarkRow row(plot);
  for (const double step : curve.non_finite) {
    const bool is_damage = health_of(*bucket_near(snapshot.series, step)) == Health::non_finite;
    row.add(step, {"×", is_damage ? ink.critical : ink.warning});
  }
  if (metric != Metric::loss_scale) return;
  for (const query::ScaleDecision& made : snapshot.decisions) {
    row.add(static_cast<double>(made.step), mark_of(made.decision));
  }
}

void draw_lane(Frame& frame, Metric metric, Box box, bool is_last) {
  const Lane& lane = lane_of(metric);
  draw_values(frame, metric, box.cut_left(gutter_width()));
  const Curve curve = curve_of(frame.snapshot.series, metric, frame.span(), frame.overlay);
  StepPlot plot(frame, lane.label, box, MarkRow::limits_for(curve.axis, box), is_last);
  const auto is_empty = [](const Points& line) {
    return std::ranges::all_of(line.positions, [](double y) { return std::isnan(y); });
  };
  const bool has_values = !is_empty(curve.line) || !is_empty(curve.other);
  if (has_values) plot.value_axis(curve.axis);
  draw_marks(frame.snapshot, metric, curve, plot);
  if (has_values) {
    draw_limits(frame, plot, curve.axis, {lane.metric}, frame.snapshot.series, metric);
  } else if (curve.non_finite.empty()) {
    plot.note({box.left, box.top}, {0, 0},
              metric == Metric::loss_scale ? "this run has no loss scale here" : "no values", ink.dim);
  }
  plot.alert_lines();
  plot.line(curve.other.steps, curve.other.positions, faded(ink.other, kOverlayOpacity),
            metric == Metric::loss_scale);
  plot.line(curve.line.steps, curve.line.positions, ink.*lane.color, metric == Metric::loss_scale);
  if (metric == Metric::loss && !is_empty(curve.other) && frame.other_run() != nullptr) {
    std::size_t last = curve.other.steps.size() - 1;
    while (std::isnan(curve.other.positions[last])) --last;
    plot.note({plot.x(curve.other.steps[last]), plot.y(curve.other.positions[last]) - em(0.3F)}, {1, 1},
              fitted(frame.other_run()->name, em(10)), ink.other);
  }
  if (plot.wants_tooltip()) describe(frame, plot.mouse_x());
}

}  // namespace

void draw_health_bars(const query::Series& series, const std::function<float(double)>& x, float top,
                      float bottom) {
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  for (const auto& [health, label] : kHealths) {
    // Buckets that touch make one bar.
    std::optional<Span> bar;
    const auto flush = [&, shown = health] {
      if (bar)
        draw_health(canvas, ImVec2(bar->from, top),
                    ImVec2(std::max<double>(bar->to, bar->from + std::round(em(0.12F))), bottom), shown);
    };
    for (const query::Bucket& bucket : series.buckets) {
      if (health_of(bucket) != health) continue;
      // A gap is counted at its last step.
      const auto last = static_cast<double>(bucket.last_step);
      const float left =
          x(std::min(static_cast<double>(bucket.first_step), last + 1 - bucket.gap_steps) - 0.5);
      if (!bar || left > bar->to) {
        flush();
        bar = Span{left, left};
      }
      bar->to = x(last + 0.5);
    }
    flush();
  }
}

void draw_health_lane(Frame& frame, Box& box, float gutter) {
  Box strip = box.cut_top(em(2), em(0.3F));
  const Box labels = strip.cut_left(gutter);
  const float middle = std::round((strip.top + strip.bottom) / 2);
  text_at(labels.top_left(), {0, 0}, "alerts", ink.dim);
  text_at({labels.left, middle}, {0, 0}, "health", ink.dim);
  StepPlot plot(frame, "health", strip, {}, false);
  draw_health_bars(frame.snapshot.series, [&](double step) { return plot.x(step); }, middle, strip.bottom);
  plot.for_each_alert(character_width(), [&](float x, Mark mark) {
    draw_mark(plot.canvas, {x, strip.top + em(0.5F)}, mark);
    plot.keep_clear({x - em(0.3F), strip.top, x + em(0.3F), middle});
  });
  for (const query::AttemptRow& attempt : frame.snapshot.run->attempts | std::views::drop(1)) {
    const double start = static_cast<double>(attempt.first_step.value_or(0)) - 0.5;
    if (!attempt.first_step || !plot.across().contains(start)) continue;
    plot.dashed_line({plot.x(start), strip.top}, {plot.x(start), strip.bottom}, ink.text);
    plot.note({plot.x(start) + 2, strip.top}, {0, 0}, formatted("attempt {}", attempt.attempt), ink.dim);
  }
  if (plot.wants_tooltip()) describe(frame, plot.mouse_x());
}

void draw_figure(Frame& frame, Box box, Watched watched, const query::Series& series,
                 const query::Series* other, ImU32 color) {
  const Curve curve = curve_of(series, Metric::grad_norm, frame.span(), other);
  StepPlot plot(frame, "figure", box, MarkRow::limits_for(curve.axis, box), true);
  plot.value_axis(curve.axis);
  MarkRow marks(plot);
  for (const double step : curve.non_finite) marks.add(step, {"×", ink.critical});
  plot.alert_lines();
  draw_limits(frame, plot, curve.axis, watched, series, Metric::grad_norm);
  plot.line(curve.other.steps, curve.other.positions, faded(ink.other, kOverlayOpacity));
  plot.line(curve.line.steps, curve.line.positions, color);
  const query::Bucket* bucket = plot.wants_tooltip() ? bucket_near(series, plot.mouse_x()) : nullptr;
  if (bucket == nullptr) return;
  tooltip(formatted("{}\n{} {}{}", steps_text(bucket->first_step, bucket->last_step),
                    printable(watched.metric), extent_text(bucket->grad_norm),
                    bucket->non_finite_steps > 0 ? "\nwith a NaN or an infinity" : ""));
}

void ScalarLane::draw(Frame& frame, Box gutter, Box box) {
  const std::vector<query::Scalar>& scalars = frame.snapshot.step->scalars;
  std::string& chosen = frame.layout.scalar;
  auto shown = std::ranges::find(scalars, chosen, &query::Scalar::name);
  if (shown == scalars.end()) shown = scalars.begin();
  ImGui::SetCursorScreenPos(gutter.top_left());
  if (ImGui::InvisibleButton("scalar", gutter.size()) || pressed(ImGuiKey_C)) {
    if (++shown == scalars.end()) shown = scalars.begin();
    chosen = shown->name;
  }
  hint(printable(shown->name) + "\nA click shows the trainer's next scalar (C).");
  text_at(gutter.cut_top(em(1.1F)).top_left(), {0, 0}, fitted(shown->name, 14 * character_width()), ink.dim);
  {
    const Strong strong(1.25F);
    text_at(gutter.top_left(), {0, 0}, brief(shown->value), ink.text);
  }

  const auto read = [name = shown->name, range = frame.range(), buckets = frame.view.buckets](
                        const query::Client& client, const std::string& run) {
    return series_of(client.scalars(run, range, buckets), name);
  };
  const std::string framing = frame.framing(frame.view.buckets);
  const query::Series* series = frame.ask(series_, shown->name, framing, read);
  const query::RunRow* run = frame.other_run();
  const query::Series* other =
      run != nullptr ? frame.ask_about(*run, other_, shown->name, framing, read) : nullptr;
  if (series == nullptr) return StepPlot(frame, "figure", box, {}, true).say(excuse(series_));
  draw_figure(frame, box, {"scalar." + shown->name}, *series, other, ink.text);
}

void draw_lanes(Frame& frame, std::initializer_list<Metric> metrics,
                const std::function<void(Box, Box)>& last_lane) {
  Box box = Box::remaining();
  const bool has_scale =
      std::ranges::contains(metrics, Metric::loss_scale) && !frame.snapshot.decisions.empty();
  draw_legend(box.cut_top(em(1), em(0.3F)), has_scale);
  draw_health_lane(frame, box, gutter_width());
  text_at(box.cut_bottom(tick_row_height()).top_left(), {0, -0.2F}, "step", ink.dim);
  std::size_t left = metrics.size() + (last_lane ? 1 : 0);
  for (const Metric metric : metrics) {
    const float height = (box.height() - em(0.3F) * (left - 1)) / left;
    --left;
    draw_lane(frame, metric, box.cut_top(height, em(0.3F)), left == 0);
  }
  if (!last_lane) return;
  const Box gutter = box.cut_left(gutter_width());
  last_lane(gutter, box);
}

}  // namespace monitor::gui
