#include "gui/state/timeline.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <format>

#include "gui/panels/panels.hpp"
#include "gui/panels/step_plots.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/labels.hpp"

namespace monitor::gui {
namespace {

constexpr double kLeastVisibleSteps = 8;

struct Lane {
  Metric metric;
  const char* label;
  ImU32 color;
  float share;  // of the height
};

constexpr std::array kLanes{Lane{Metric::loss, "loss", color::kBlue, 0.35F},
                            Lane{Metric::grad_norm, "gradient norm", color::kTeal, 0.34F},
                            Lane{Metric::loss_scale, "loss scale", color::kViolet, 0.31F}};

// What the plots of one frame share.
struct Frame {
  const Snapshot& snapshot;
  View& view;
  Span span;  // linked to every plot's step axis
  std::optional<double> cursor;
  std::optional<double> hovered;
};

float gutter_width() { return 14 * character_width(); }

void draw_title(const Snapshot& snapshot, const View& view) {
  const auto step = selected_step(view, snapshot);
  std::string note = step ? "not recorded" : "";
  if (snapshot.step) {
    note = snapshot.step->placement == "daemon" ? "scanned by the daemon" : "scanned in process";
    if (snapshot.step->skipped.value_or(false)) note = "skipped, " + note;
  }
  title(step ? std::format("Step {}", *step) : "No steps yet", note);
  if (snapshot.step && ImGui::IsItemHovered()) tooltip(snapshot.step->placement_reason);
  draw_legend();
  ImGui::Spacing();
}

void draw_value(const std::optional<query::StepRow>& step, const Lane& lane) {
  text(lane.label, color::kDim);
  if (!step) return;
  const bool overflowed = lane.metric == Metric::grad_norm && step->non_finite_count > 0;
  const std::optional<double> value = lane.metric == Metric::loss        ? step->loss
                                      : lane.metric == Metric::grad_norm ? step->grad_norm
                                                                         : step->loss_scale;
  const Strong strong(1.25F);
  text(overflowed ? "non-finite" : brief(value),
       overflowed || !std::isfinite(value.value_or(0)) ? color::kCritical : lane.color);
}

std::string extent_text(const std::optional<query::Extent>& extent) {
  if (!extent) return exact(std::nullopt);
  return extent->min == extent->max ? exact(extent->min) : exact(extent->min) + " to " + exact(extent->max);
}

void describe(const query::Bucket& bucket, const std::vector<query::Alert>& alerts) {
  if (!ImGui::BeginTooltip()) return;
  title(bucket.first_step == bucket.last_step
            ? std::format("Step {}", bucket.first_step)
            : std::format("Steps {} to {}", bucket.first_step, bucket.last_step));
  for (const Lane& lane : kLanes) {
    field(std::format("{:15}", lane.label), extent_text(extent_of(bucket, lane.metric)), lane.color);
  }
  for (const auto& [label, steps] : {std::pair{"bad gradient", bucket.non_finite_steps},
                                     {"bad loss", bucket.non_finite_loss_steps},
                                     {"skipped", bucket.skipped_steps},
                                     {"no gradient", bucket.absent_steps},
                                     {"lost", bucket.gap_steps}}) {
    if (steps > 0) field(std::format("{:15}", label), counted(steps, "step"));
  }
  const auto fired = std::ranges::count_if(alerts, [&](const query::Alert& alert) {
    return bucket.first_step <= alert.step && alert.step <= bucket.last_step;
  });
  if (fired > 0) field(std::format("{:15}", "alerts"), grouped(fired));
  ImGui::EndTooltip();
}

bool begin_plot(Frame& frame, const char* id, float height, bool labels_steps) {
  ImGui::SameLine(gutter_width() + em(1));
  if (!ImPlot::BeginPlot(id, {-1, std::max(height, 1.0F)}, kBarePlot)) return false;
  ImPlot::SetupAxis(ImAxis_X1, nullptr, kBareAxis | (labels_steps ? 0 : ImPlotAxisFlags_NoTickLabels));
  ImPlot::SetupAxisLinks(ImAxis_X1, &frame.span.from, &frame.span.to);
  ImPlot::SetupAxisZoomConstraints(ImAxis_X1, kLeastVisibleSteps, 0x1p64);
  return true;
}

// A click selects a step, a double click shows the whole run again, and ImPlot itself pans and zooms.
void end_plot(Frame& frame) {
  {
    const Overlay overlay;
    if (frame.cursor) overlay.vertical_line(*frame.cursor, faded(color::kText, 0.3F));
    if (const auto step = selected_step(frame.view, frame.snapshot)) {
      overlay.vertical_line(static_cast<double>(*step), faded(color::kText, 0.85F));
    }
  }
  const double place = ImPlot::GetPlotMousePos().x;
  const query::Bucket* bucket = ImPlot::IsPlotHovered() ? bucket_near(frame.snapshot.series, place) : nullptr;
  ImPlot::EndPlot();
  if (bucket == nullptr) return;

  frame.hovered = middle_of(*bucket);
  const ImGuiIO& io = ImGui::GetIO();
  const bool dragged = io.MouseDragMaxDistanceSqr[ImGuiMouseButton_Left] > em(0.3F) * em(0.3F);
  if (ImGui::IsMouseReleased(ImGuiMouseButton_Left) && !dragged) {
    select_step(frame.view, frame.snapshot, place < *frame.hovered ? bucket->first_step : bucket->last_step);
    if (io.MouseClickedLastCount[ImGuiMouseButton_Left] == 2) resume(frame.view);
  }
  if (!ImGui::IsMouseDown(ImGuiMouseButton_Left)) describe(*bucket, frame.snapshot.alerts);
}

std::vector<Tick> step_ticks(Span span, float width) {
  const auto digits = static_cast<float>(std::to_string(to_step(span.to)).size());
  const double most = std::min<double>(width / (character_width() * (digits + 8)), span.size());
  std::vector<Tick> ticks = ticks_of({Scale::linear, span}, static_cast<int>(most));
  for (Tick& tick : ticks) tick.label = std::to_string(to_step(tick.position));
  // A label at the very edge would be cut off.
  const double edge = span.size() * character_width() * digits / 2 / width;
  if (!ticks.empty() && ticks.back().position > span.to - edge) ticks.back().label.clear();
  return ticks;
}

void draw_health_lane(Frame& frame, const std::vector<Tick>& ticks, float height) {
  ImGui::BeginGroup();
  text("alerts", color::kDim);
  text("health", color::kDim);
  ImGui::EndGroup();
  if (!begin_plot(frame, "health", height, false)) return;
  setup_ticks(ImAxis_X1, ticks);
  plot_health(frame.snapshot);
  end_plot(frame);
}

void draw_lane(Frame& frame, const Lane& lane, const std::vector<Tick>& ticks, float height) {
  const bool is_last = &lane == &kLanes.back();
  ImGui::Spacing();
  ImGui::BeginGroup();
  draw_value(frame.snapshot.step, lane);
  ImGui::EndGroup();
  if (!begin_plot(frame, lane.label, height + (is_last ? em(1.3F) : 0), is_last)) return;
  setup_ticks(ImAxis_X1, ticks);
  plot_metric(frame.snapshot, lane.metric, frame.span, lane.color, height);
  end_plot(frame);
  if (is_last) {
    const ImVec2 corner{ImGui::GetWindowPos().x + ImGui::GetStyle().WindowPadding.x,
                        ImGui::GetItemRectMax().y - em(1)};
    ImGui::GetWindowDrawList()->AddText(corner, color::kDim, "step");
  }
}

}  // namespace

void TimelinePanel::draw(const Snapshot& snapshot, View& view) {
  draw_title(snapshot, view);
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float width = std::max(room.x - gutter_width() - em(4), em(4));
  view.buckets =
      std::clamp<std::uint64_t>(std::bit_ceil(static_cast<unsigned>(width)), 2, query::kMaxBuckets);

  const Span span = visible_span(view, snapshot);
  const std::vector<Tick> ticks = step_ticks(span, width);
  Frame frame{snapshot, view, span, hovered_step_};
  const float spacing = ImGui::GetStyle().ItemSpacing.y;
  const float strip = em(2) + spacing;
  const float rest = room.y - strip - kLanes.size() * 2 * spacing - em(1.3F);
  if (ImPlot::BeginAlignedPlots("lanes")) {
    draw_health_lane(frame, ticks, strip);
    for (const Lane& lane : kLanes) draw_lane(frame, lane, ticks, std::floor(rest * lane.share));
    ImPlot::EndAlignedPlots();
  }
  hovered_step_ = frame.hovered;
  const bool by_user = ImGui::GetIO().MouseWheel != 0 || ImGui::IsMouseDown(ImGuiMouseButton_Left);
  if (frame.span != span && by_user) pan(view, snapshot, frame.span);
}

}  // namespace monitor::gui
