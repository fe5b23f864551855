#include <algorithm>
#include <cmath>
#include <format>

#include "gui/panels/panels.hpp"
#include "gui/state/magnitudes.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/labels.hpp"
#include "gui/widgets/plot.hpp"

namespace monitor::gui {
namespace {

constexpr float kFiguresCharacters = 19;
constexpr double kHeadroom = 1.1;  // beyond the tallest bar, and free of ticks

void draw_count(const char* label, std::optional<std::uint64_t> count, ImU32 color) {
  text(label, color::kDim);
  ImGui::SameLine();
  const std::uint64_t value = count.value_or(0);
  right_aligned(value < 10'000'000 ? grouped(value) : brief(value), value > 0 ? color : color::kDim);
  if (ImGui::IsItemHovered()) tooltip(grouped(value));
}

void draw_figure(const char* label, std::optional<double> value, const std::string& place = "") {
  // A figure that would be cut in half is left out.
  if (ImGui::GetContentRegionAvail().y < ImGui::GetTextLineHeight()) return;
  text(label, color::kDim);
  ImGui::SameLine();
  right_aligned(brief(value));
  if (ImGui::IsItemHovered()) tooltip(exact(value) + place);
}

void draw_figures(const query::TensorRow& tensor) {
  const kernels::Figures& figures = tensor.figures;
  const auto at = [&](std::optional<std::uint64_t> index) {
    return index ? " at " + coordinates(*index, tensor.shape) : "";
  };
  ImGui::BeginGroup();
  draw_count("elements", tensor.count, color::kText);
  draw_count("zeros", tensor.zero_count, color::kText);
  draw_count("subnormal", tensor.subnormal_count, color::kText);
  draw_count("NaN", tensor.nan_count, color::kCritical);
  draw_count("+inf", tensor.pos_inf_count, color::kCritical);
  draw_count("-inf", tensor.neg_inf_count, color::kCritical);
  if (figures.first_non_finite) name("first" + at(figures.first_non_finite), color::kCritical);
  ImGui::Dummy({0, em(0.2F)});
  draw_figure("min", figures.min, at(figures.argmin));
  draw_figure("max", figures.max, at(figures.argmax));
  draw_figure("mean", figures.mean);
  draw_figure("std", figures.std);
  draw_figure("skewness", figures.skewness);
  draw_figure("kurtosis", figures.kurtosis);
  ImGui::EndGroup();
}

void draw_bars(const std::vector<Bar>& bars) {
  const Overlay overlay;
  const ImPlotPoint mouse = ImPlot::GetPlotMousePos();
  const float base = std::round(ImPlot::PlotToPixels(0, 0).y);
  for (const Bar& bar : bars) {
    const bool positive = bar.height > 0;
    const bool hovered =
        ImPlot::IsPlotHovered() && bar.decades.contains(mouse.x) && positive == (mouse.y > 0);
    const float length = std::max(std::round(std::abs(ImPlot::PlotToPixels(0, bar.height).y - base)), 1.0F);
    const float left = overlay.x(bar.decades.from);
    const float right = std::max(overlay.x(bar.decades.to), left + 1);
    const float top = positive ? base - length : base + 1;
    const ImU32 color = positive ? color::kBlue : color::kViolet;
    overlay.canvas.AddRectFilled({left, top}, {right, top + length}, hovered ? color::kText : color);
    if (hovered) {
      tooltip(std::format("{} from {} to {}", counted(bar.count, "element"), exact(bar.values.from),
                          exact(bar.values.to)));
    }
  }
  const float left = overlay.top_left.x + em(0.5F);
  overlay.canvas.AddText({left, overlay.top_left.y + em(0.3F)}, color::kBlue, "positive");
  overlay.canvas.AddText({left, overlay.bottom_right.y - em(1.3F)}, color::kViolet, "negative");
}

}  // namespace

void HistogramPanel::draw(const Snapshot& snapshot) {
  ImGui::AlignTextToFramePadding();
  if (!snapshot.tensor) {
    title("Histogram");
    const auto& wanted = snapshot.view.tensor;
    return placeholder(wanted ? "This step holds no " + printable(wanted->name) : "No tensor to show.");
  }
  const query::TensorRow& tensor = *snapshot.tensor;
  const std::string type = std::format("{} {} {}", shape_text(tensor.shape), tensor.dtype, tensor.kind);
  {
    const Strong strong;
    name(tensor.name);
  }
  ImGui::SameLine();
  if (size_of(type).x <= ImGui::GetContentRegionAvail().x) {
    right_aligned(type, color::kDim);
  } else {
    ImGui::NewLine();
  }
  if (tensor.absent) return placeholder("Absent: the trainer had no values for it at this step.");

  const float width = ImGui::GetContentRegionAvail().x - kFiguresCharacters * character_width() - em(1);
  draw_plot(tensor, std::max(width, 1.0F), snapshot.live() && snapshot.view.following());
  ImGui::SameLine(0, em(1));
  draw_figures(tensor);
}

void HistogramPanel::draw_plot(const query::TensorRow& tensor, float width, bool steady) {
  const Magnitudes shape = tensor.histogram ? magnitudes_of(*tensor.histogram) : Magnitudes{};
  if (shape.bars.empty()) {
    ImGui::BeginChild("empty", {width, 0});
    placeholder(tensor.histogram ? "No element is finite and non-zero." : "This histogram was not stored.");
    ImGui::EndChild();
    return;
  }
  const Span heights{-kHeadroom * shape.tallest, kHeadroom * shape.tallest};
  decades_ = steady ? steadied(decades_, shape.decades) : shape.decades;
  heights_ = steady ? steadied(heights_, heights) : heights;

  const float height = ImGui::GetContentRegionAvail().y;
  if (!ImPlot::BeginPlot("histogram", {width, -1}, kBarePlot)) return;
  ImPlot::SetupAxes("magnitude", "elements per octave", kBareAxis, kBareAxis);
  const double margin = std::max(decades_.size() / 12, (1 - decades_.size()) / 2);
  const Axis across{Scale::decades, {decades_.from - margin, decades_.to + margin}};
  ImPlot::SetupAxesLimits(across.limits.from, across.limits.to, heights_.from, heights_.to,
                          ImPlotCond_Always);
  setup_ticks(ImAxis_X1, ticks_of(across, static_cast<int>(width / em(3.2F))));
  std::vector<Tick> ticks = ticks_of({Scale::linear, {heights_.from / kHeadroom, heights_.to / kHeadroom}},
                                     static_cast<int>(height / em(2.6F)));
  for (Tick& tick : ticks) tick.label = brief(std::abs(tick.position));
  setup_ticks(ImAxis_Y1, ticks);
  draw_bars(shape.bars);
  ImPlot::EndPlot();
}

}  // namespace monitor::gui
