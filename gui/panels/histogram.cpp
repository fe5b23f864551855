#include "gui/panels/histogram.hpp"

#include <algorithm>
#include <cmath>

#include "gui/state/magnitudes.hpp"
#include "gui/widgets/plot.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/range.hpp"

namespace monitor::gui {
namespace {

constexpr float kCountCharacters = 9;
constexpr double kHeadroom = 1.1;  // beyond the tallest bar
// The axis reaches out to a limit of float16 that is within this many decades of the values.
constexpr double kReachDecades = 6;

// As unscaled magnitudes.
model::FormatLimits limits_at(kernels::DType format, double scale) {
  const model::FormatLimits stored = model::limits_of(format);
  return {stored.vanishes / scale, stored.normal / scale, stored.largest / scale, stored.overflows / scale};
}

// The plot, and below it a strip for the formats, the ticks and a caption.
struct Parts {
  Box plot;
  Box formats;
};

Parts lay_out(Box box, std::string_view caption) {
  const Box line = box.cut_bottom(em(1));
  text_at({(line.left + line.right) / 2, line.top}, {0.5F, 0}, fitted(caption, line.width()), ink.dim);
  box.cut_bottom(tick_row_height());
  box.cut_left(kCountCharacters * character_width());
  const Box formats = box.cut_bottom(em(0.9F) * model::kNarrowFormats.size(), em(0.15F));
  return {box, formats};
}

// A bar for each format over what it can hold, thinner where it loses precision. The axis is of the value
// when it `is_signed`, and else of the magnitude's logarithm.
void draw_formats(Box box, Span across, const std::vector<Tick>& ticks, double scale, bool is_signed) {
  constexpr auto kCount = static_cast<double>(model::kNarrowFormats.size());
  for (std::size_t i = 0; i < model::kNarrowFormats.size(); ++i) {
    text_at({box.left - em(0.35F), static_cast<float>(box.top + box.height() * (i + 0.5) / kCount)},
            {1, 0.5F}, format_label(model::kNarrowFormats[i]), ink.dim);
  }
  Plot plot("formats", box, across, {0, kCount});
  plot.ticks_below(ticks);
  double row = kCount;
  for (const kernels::DType format : model::kNarrowFormats) {
    const model::FormatLimits limits = limits_at(format, scale);
    const double middle = --row + 0.5;
    const auto bar = [&](double from, double to, double half) {
      const auto fill = [&](double left, double right) {
        plot.canvas.AddRectFilled({plot.x(left), plot.y(middle + half)},
                                  {plot.x(right), plot.y(middle - half)}, faded(ink.good, 0.75F));
      };
      is_signed ? (fill(from, to), fill(-to, -from)) : fill(std::log10(from), std::log10(to));
    };
    bar(limits.vanishes, limits.normal, 0.08);
    bar(limits.normal, limits.largest, 0.26);
    if (!plot.hovered() || std::abs(plot.mouse_y() - middle) > 0.5) continue;
    tooltip(formatted(
        "{} at a loss scale of {}\nbecomes 0 up to  {}\nis subnormal below  {}\noverflows above  {}",
        format_label(format), scale_text(scale), exact(limits.vanishes), exact(limits.normal),
        exact(limits.overflows)));
  }
}

// A bar that float16 would lose, wholly or in part, also lies in the shade beyond a line.
ImU32 color_of(Span values, const model::FormatLimits& limits) {
  const double outer = std::max(-values.from, values.to);
  if (outer <= limits.vanishes) return ink.warning;
  if (std::min(std::abs(values.from), std::abs(values.to)) >= limits.overflows) return ink.critical;
  return values.from + values.to > 0 ? ink.blue : ink.violet;
}

void draw_limit(Plot& plot, double place, int outwards, std::string_view label, ImU32 color) {
  const float x = plot.x(place);
  const float edge = outwards < 0 ? plot.box.left : plot.box.right;
  if ((edge - x) * outwards <= 0) return;
  plot.canvas.AddRectFilled({std::min(x, edge), plot.box.top}, {std::max(x, edge), plot.box.bottom},
                            faded(color, 0.1F));
  plot.dashed_line({x, plot.box.top}, {x, plot.box.bottom}, color);
  plot.note({x, plot.box.top}, {outwards < 0 ? 0.0F : 1.0F, 0}, label, color);
}

void draw_bar(const Plot& plot, Box bar, ImU32 color, Span values, std::uint64_t count, bool on_its_side) {
  bar.right = std::max(bar.right, bar.left + 1);
  const float mouse = ImGui::GetMousePos().x;
  const bool hovered = plot.hovered() && on_its_side && bar.left <= mouse && mouse < bar.right;
  plot.canvas.AddRectFilled(bar.top_left(), bar.bottom_right(), hovered ? ink.text : color);
  if (hovered)
    tooltip(formatted("{} from {} to {}", counted(count, "element"), exact(values.from), exact(values.to)));
}

// Along the tops of bars that follow one another.
class Outline {
 public:
  explicit Outline(const Plot& plot) : plot_(plot) {}

  void add(Span across, double height) {
    const ImVec2 left{plot_.x(across.from), plot_.y(height)};
    const ImVec2 right{plot_.x(across.to), left.y};
    const bool touches = across.from == last_.to || across.to == last_.from;
    const ImVec2 middle{(left.x + right.x) / 2, left.y};
    plot_.canvas.AddLine(touches ? last_point_ : left, touches ? middle : right, ink.other, hairline());
    last_ = across;
    last_point_ = middle;
  }

 private:
  const Plot& plot_;
  Span last_{NAN, NAN};
  ImVec2 last_point_;
};

Span joined(Span a, Span b) { return {std::min(a.from, b.from), std::max(a.to, b.to)}; }

double log_density(const LinearBar& bar) {
  return std::log10(static_cast<double>(bar.count)) - std::log10(bar.values.size());
}

}  // namespace

std::string format_label(kernels::DType format) {
  const std::string_view name = kernels::name_of(format);
  return name.starts_with("float8_") ? "FP8 " + std::string(name.substr(name.find('_') + 1))
                                     : std::string(name);
}

void HistogramPlot::draw_magnitudes(const Shown& shown, Box box, bool steady) {
  const Magnitudes shape = magnitudes_of(shown.histogram);
  const Magnitudes other = shown.other != nullptr ? magnitudes_of(*shown.other) : Magnitudes{};
  const model::FormatLimits limits = limits_at(kernels::DType::float16, shown.loss_scale);
  const Span values = other.bars.empty() ? shape.decades : joined(shape.decades, other.decades);
  Span decades = values;
  for (const double limit : {std::log10(limits.vanishes), std::log10(limits.overflows)}) {
    if (limit > values.from - kReachDecades && limit < values.to + kReachDecades)
      decades = joined(decades, {limit, limit});
  }
  const double margin = std::max(decades.size() / 16, (1 - decades.size()) / 2);
  const double tallest = kHeadroom * std::max({shape.tallest, other.tallest, 1.0});
  const Span across{decades.from - margin, decades.to + margin};
  across_ = steady ? steadied(across_, across) : across;
  up_ = steady ? steadied(up_, {-tallest, tallest}) : Span{-tallest, tallest};

  const Parts parts = lay_out(box, "elements per octave, by magnitude");
  const std::vector<Tick> ticks =
      ticks_of({Scale::decades, across_}, static_cast<int>(parts.plot.width() / em(3.2F)));
  draw_formats(parts.formats, across_, ticks, shown.loss_scale, false);
  const double labels = up_.size() * em(0.8F) / std::max(parts.plot.height() - em(0.8F), em(1));
  Plot plot("histogram", parts.plot, across_, {up_.from, up_.to + labels});
  plot.ticks_below(ticks, false);
  std::vector<Tick> heights =
      ticks_of({Scale::linear, up_}, static_cast<int>(parts.plot.height() / em(1.1F)));
  for (Tick& tick : heights) tick.label = compact(std::abs(tick.position));
  plot.ticks_left(heights, em(1.2F));
  draw_limit(plot, std::log10(limits.overflows), 1, "float16 max", ink.critical);
  draw_limit(plot, std::log10(limits.vanishes), -1, "float16 min", ink.warning);
  const float base = plot.y(0);
  for (const Bar& bar : shape.bars) {
    const float length = std::max(std::abs(plot.y(bar.height) - base), 1.0F);
    const float top = bar.height > 0 ? base - length : base + 1;
    draw_bar(plot, {plot.x(bar.decades.from), top, plot.x(bar.decades.to), top + length},
             color_of(bar.values, limits), bar.values, bar.count, (bar.height > 0) == (plot.mouse_y() > 0));
  }
  Outline outline(plot);
  for (const Bar& bar : other.bars) outline.add(bar.decades, bar.height);
  const Plot::Outside outside;
  text_at({plot.box.left - em(0.35F), plot.box.top}, {1, 0}, "positive", ink.blue);
  text_at({plot.box.left - em(0.35F), plot.box.bottom}, {1, 1}, "negative", ink.violet);
}

void HistogramPlot::draw_linear(const Shown& shown, Box box, bool steady) {
  const auto reach_of = [](const kernels::Histogram& of) {
    return of.edges.empty() ? 0 : std::min(std::max(-of.edges.front(), of.edges.back()), 1e300);
  };
  const double reach =
      1.05 * std::max(reach_of(shown.histogram), shown.other != nullptr ? reach_of(*shown.other) : 0);
  across_ = steady ? steadied(across_, {-reach, reach}) : Span{-reach, reach};

  // Tails are what matters here, and only a logarithmic height shows a handful of elements beside millions.
  const Parts parts = lay_out(box, "elements per unit, by value");
  const double least_width = across_.size() * em(0.25F) / parts.plot.size().x;
  const std::vector<LinearBar> bars = linear_bars(shown.histogram, least_width);
  const auto others =
      shown.other != nullptr ? linear_bars(*shown.other, least_width) : std::vector<LinearBar>{};
  if (bars.empty()) return;
  Span heights{log_density(bars.front()), log_density(bars.front())};
  for (const auto* list : {&bars, &others}) {
    for (const LinearBar& bar : *list) heights = joined(heights, {log_density(bar), log_density(bar)});
  }
  heights = {heights.from - 0.5, heights.to + 0.3};
  up_ = steady ? steadied(up_, heights) : heights;

  const std::vector<Tick> ticks =
      ticks_of({Scale::linear, across_}, static_cast<int>(parts.plot.width() / em(3.6F)));
  draw_formats(parts.formats, across_, ticks, shown.loss_scale, true);
  Plot plot("histogram", parts.plot, across_, up_);
  plot.ticks_below(ticks, false);
  plot.ticks_left(ticks_of({Scale::decades, up_}, static_cast<int>(parts.plot.height() / em(1.6F))));
  const model::FormatLimits limits = limits_at(kernels::DType::float16, shown.loss_scale);
  draw_limit(plot, limits.overflows, 1, "float16 max", ink.critical);
  draw_limit(plot, -limits.overflows, -1, "float16 max", ink.critical);
  for (const LinearBar& bar : bars) {
    draw_bar(plot,
             {plot.x(bar.values.from), plot.y(log_density(bar)), plot.x(bar.values.to), plot.box.bottom},
             color_of(bar.values, limits), bar.values, bar.count, true);
  }
  Outline outline(plot);
  for (const LinearBar& bar : others) outline.add(bar.values, log_density(bar));
}

}  // namespace monitor::gui
