#include "gui/panels/scale_page.hpp"

#include <algorithm>

#include "gui/panels/lanes.hpp"
#include "gui/panels/step_plot.hpp"
#include "gui/panels/tensor_now.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/range.hpp"
#include "libmonitor/model/unscale.hpp"
#include "libmonitor/plot/heat.hpp"

namespace monitor::gui {
namespace {

constexpr std::uint64_t kColumns = 512;
constexpr int kMostDoublings = 24;

Pooled pool(const query::StepTensors& step) {
  Pooled pooled{.histogram = step.pooled, .loss_scale = step.loss_scale};
  for (const query::TensorRow& row : step.tensors) {
    if (row.kind != "gradient") continue;
    pooled.non_finite_count += non_finite_count(row);
    if (row.figures.abs_max > pooled.abs_max)
      std::tie(pooled.abs_max, pooled.largest) = std::tie(row.figures.abs_max, row.name);
  }
  return pooled;
}

// The largest finite element of any gradient.
query::Series largest_of(query::Grid grid) {
  const std::size_t columns = grid.columns.size();
  query::Grid all{.width = grid.width, .columns = grid.columns, .tensors = {{}}};
  all.max.assign(columns, NAN);
  all.non_finite.assign(columns, 0);
  for (std::size_t tensor = 0; tensor < grid.tensors.size(); ++tensor) {
    for (std::size_t i = 0; i < columns && grid.tensors[tensor].kind == "gradient"; ++i) {
      all.max[i] = std::fmax(all.max[i], grid.max[grid.cell(tensor, i)]);
    }
  }
  all.min = all.max;
  return series_of(all, 0);
}

// The unscaled magnitude at which float16 overflows, in the place of the gradient norm.
query::Series ceiling_of(query::Series series) {
  const double limit = model::limits_of(kernels::DType::float16).overflows;
  for (query::Bucket& bucket : series.buckets) {
    const query::Extent scale = bucket.loss_scale.value_or(query::Extent{1, 1});
    bucket.grad_norm = {limit / model::divisor_for(scale.max), limit / model::divisor_for(scale.min)};
  }
  return series;
}

std::string headroom_text(std::optional<double> doublings) {
  return doublings ? formatted("{:+.1f}", *doublings) : brief(std::nullopt);
}

void draw_shares(const Pooled& pooled, double scale, Box box) {
  const float width = box.width() / 5;
  const auto line = [&](const std::array<std::pair<std::string, ImU32>, 5>& cells) {
    const Box row = box.cut_top(em(1.1F));
    text_at(row.top_left(), {0, 0}, cells[0].first, cells[0].second);
    for (std::size_t i = 1; i < cells.size(); ++i) {
      text_at({row.left + width * (i + 1), row.top}, {1, 0},
              fitted(cells[i].first, width - character_width()), cells[i].second);
    }
  };
  line({{{"", ink.dim},
         {"underflow", ink.dim},
         {"subnormal", ink.dim},
         {"overflow", ink.dim},
         {"headroom", ink.dim}}});
  for (const kernels::DType format : model::kNarrowFormats) {
    model::RangeTally tally(format);
    tally.add(pooled.histogram, scale, pooled.abs_max);
    line({{{format_label(format), ink.dim},
           {percent(tally.underflow()), tally.underflow() > 0 ? ink.warning : ink.text},
           {percent(tally.subnormal()), ink.text},
           {percent(tally.overflow()), tally.overflow() > 0 ? ink.critical : ink.text},
           {headroom_text(tally.headroom()),
            tally.headroom() && *tally.headroom() < 0 ? ink.critical : ink.text}}});
  }
}

}  // namespace

void ScalePage::draw_headroom(Frame& frame, Box gutter, Box box) {
  const query::GridQuery wanted{.metric = "abs_max", .range = frame.range(), .buckets = kColumns};
  const auto* largest = frame.ask(largest_, "", frame.framing(kColumns),
                                  [wanted](const query::Client& client, const std::string& run) {
                                    return largest_of(client.grid(run, wanted));
                                  });
  text_at(gutter.cut_top(em(1.1F)).top_left(), {0, 0}, "largest element", ink.teal);
  text_at(gutter.cut_top(em(1.1F)).top_left(), {0, 0}, "float16 max", ink.critical);
  if (largest == nullptr) return StepPlot(frame, "headroom", box, {}, true).say(excuse(largest_));

  const query::Series ceiling = ceiling_of(frame.snapshot.series);
  const Curve curve = curve_of(*largest, Metric::grad_norm, frame.span(), &ceiling);
  StepPlot plot(frame, "headroom", box, curve.axis.limits, true);
  plot.value_axis(curve.axis);
  plot.alert_lines();
  plot.line(curve.other.steps, curve.other.positions, ink.critical, true);
  plot.line(curve.line.steps, curve.line.positions, ink.teal);
  const query::Bucket* bucket = plot.wants_tooltip() ? bucket_near(*largest, plot.mouse_x()) : nullptr;
  const query::Bucket* limit = bucket_near(ceiling, plot.mouse_x());
  if (bucket == nullptr || limit == nullptr) return;
  tooltip(formatted("{}\nlargest finite element of a gradient  {}\nfloat16 overflows, at the scale, at  {}",
                    steps_text(bucket->first_step, bucket->last_step), extent_text(bucket->grad_norm),
                    extent_text(limit->grad_norm)));
}

void ScalePage::draw_decisions(Frame& frame) {
  const auto& decisions = frame.snapshot.decisions;
  title("Decisions", grouped(decisions.size()));
  if (decisions.empty()) return placeholder("The loss scale has never changed, and no step has overflowed.");
  ImGui::BeginChild("list", {}, 0, ImGuiWindowFlags_AlwaysVerticalScrollbar);
  const float line = ImGui::GetTextLineHeightWithSpacing();
  const float content = line + 2 * ImGui::GetTextLineHeight();
  const float height = content + 2 * Entry::padding();
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(decisions.size()), height);
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      const query::ScaleDecision& made = decisions[i];
      const Entry entry(i, content, frame.view.step == made.step);
      text(formatted("{:9}", labelled(made.decision)), mark_of(made.decision).color);
      ImGui::SameLine();
      text(scale_text(made.scale_before) + " → " + scale_text(made.scale_after));
      ImGui::SameLine();
      right_aligned(formatted("step {}", made.step));
      two_lines(printable(made.reason), ink.dim);
      if (!entry.clicked()) continue;
      select_step(frame.view, frame.snapshot, made.step);
      if (made.tensor) frame.view.tensor = TensorKey{*made.tensor};
      scrolled_to_ = made.step;
    }
  }
  // To the last decision up to the selected step.
  if (std::exchange(scrolled_to_, frame.step()) != frame.step() || ImGui::IsWindowAppearing()) {
    const auto last = std::find_if(decisions.rbegin(), decisions.rend(),
                                   [&](const auto& made) { return made.step <= frame.step(); });
    const float bottom = height * std::max<std::ptrdiff_t>(decisions.rend() - last, 1);
    const float whole_rows = height * std::max(std::floor(ImGui::GetWindowHeight() / height), 1.0F);
    ImGui::SetScrollY(std::clamp(ImGui::GetScrollY(), bottom - whole_rows, bottom - height));
  }
  ImGui::EndChild();
}

void ScalePage::draw_trial(Frame& frame) {
  const query::StepTensors& step = frame.snapshot.tensors;
  title("At another scale", "all gradients of this step");
  if (step.tensors.empty()) return explain_no_tensors(frame);
  const auto read = [wanted = query::TensorsQuery{.step = step.step, .histograms = false, .pooled = true}](
                        const query::Client& client, const std::string& run) {
    return pool(client.tensors(run, wanted));
  };
  const Pooled* pooled = frame.ask(pooled_, "", std::to_string(*step.step), read, true);
  if (pooled == nullptr) return placeholder(excuse(pooled_));

  if (typed('[')) --doublings_;
  if (typed(']')) ++doublings_;
  doublings_ = std::clamp(doublings_, -kMostDoublings, kMostDoublings);
  const double in_force = model::divisor_for(pooled->loss_scale.value_or(1));
  const std::string button = pooled->loss_scale ? "in force: " + scale_text(*pooled->loss_scale) : "no scale";
  ImGui::SetNextItemWidth(std::max(ImGui::GetContentRegionAvail().x - 34 * character_width(), em(3)));
  ImGui::SliderInt("##scale", &doublings_, -kMostDoublings, kMostDoublings, "", ImGuiSliderFlags_NoInput);
  hint("The loss scale to try. [ and ] halve and double it.");
  const double scale = std::ldexp(in_force, doublings_);
  ImGui::SameLine();
  {
    const Strong strong;
    text(scale_text(scale), ink.violet);
  }
  if (at_line_end(choice_width(button)) && choice(button, doublings_ == 0)) doublings_ = 0;

  Box box = Box::remaining();
  const std::string note = pooled->non_finite_count > 0
                               ? counted(pooled->non_finite_count, "non-finite element") + " left out"
                               : "headroom in doublings; the largest is in " + pooled->largest;
  draw_shares(*pooled, scale, box.cut_top(em(4.4F)));
  text_at(box.cut_top(em(1.1F), em(0.2F)).top_left(), {0, 0}, fitted(note, box.width()),
          pooled->non_finite_count > 0 ? ink.critical : ink.dim);
  if (pooled->histogram.counts.empty() || box.height() < em(7)) return;
  plot_.draw_magnitudes({pooled->histogram, scale}, box, true);
}

void ScalePage::draw(Frame& frame, Box box) {
  {
    const Card card("lanes", split_top("scale top", box, frame.layout.scale_top));
    draw_lanes(frame, {Metric::loss_scale},
               [&](Box gutter, Box plot) { draw_headroom(frame, gutter, plot); });
  }
  {
    const Card card("decisions", split_left("scale left", box, frame.layout.scale_left));
    draw_decisions(frame);
  }
  const Card card("trial", box);
  draw_trial(frame);
}

}  // namespace monitor::gui
