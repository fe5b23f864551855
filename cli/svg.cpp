#include "cli/svg.hpp"

#include <map>
#include <numeric>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::cli {
namespace {

using plot::Span;

constexpr double kWidth = 1000;
constexpr double kLeft = 190;  // room for a tensor's name
constexpr double kRight = 970;
constexpr double kChartHeight = 124;
constexpr double kAxisHeight = 22;
constexpr double kRowHeight = 13;
constexpr std::size_t kMostRows = 40;
constexpr std::size_t kNameCharacters = 29;

double x_of(double step, Span span) { return kLeft + share_of(step, span) * (kRight - kLeft); }

std::string svg(std::string_view label, double height, const std::string& content) {
  return formatted("<svg class=wide viewBox='0 0 {} {}' role=img aria-label='{}'>{}</svg>\n", kWidth, height,
                   escaped(label), content);
}

std::string text_at(double x, double y, std::string_view kind, std::string_view text) {
  return formatted("<text class='{}' x='{:.1f}' y='{:.1f}'>{}</text>", kind, x, y, escaped(text));
}

std::string path(std::string_view kind, const std::string& shape, std::string_view tip = {}) {
  if (shape.empty()) return {};
  return formatted("<path class='{}' d='{}'>{}</path>", kind, shape,
                   tip.empty() ? "" : "<title>" + escaped(tip) + "</title>");
}

// At least `least` wide, so that one step among a million shows.
std::string box(std::int64_t first, std::int64_t last, Span span, double top, double height,
                double least = 0) {
  const double left = x_of(static_cast<double>(first) - 0.5, span);
  const double width = std::max(x_of(static_cast<double>(last) + 0.5, span) - left, least);
  return formatted("M{:.1f} {:.0f}h{:.1f}v{}h{:.1f}z", left, top, width + 0.1, height, -width - 0.1);
}

std::string steps_of(const query::Bucket& bucket) {
  return bucket.first_step == bucket.last_step
             ? formatted("step {}", bucket.first_step)
             : formatted("steps {} to {}", bucket.first_step, bucket.last_step);
}

std::string step_axis(Span span, double top) {
  std::string content = text_at(kLeft - 40, top + 15, "end", "step");
  for (const std::int64_t step : step_ticks(span, 10)) {
    const double x = x_of(static_cast<double>(step), span);
    content += path("frame", formatted("M{:.1f} {}v4", x, top)) +
               text_at(x, top + 15, "middle", std::to_string(step));
  }
  return content;
}

std::string tips(const Chart& chart, Span span) {
  std::string content;
  for (const query::Bucket& bucket : chart.series.buckets) {
    std::string tip = steps_of(bucket) + ":";
    if (const auto& extent = plot::extent_of(bucket, chart.metric)) {
      tip += " " + plot::exact(extent->min) +
             (extent->max > extent->min ? " to " + plot::exact(extent->max) : "");
    }
    if (plot::non_finite_steps(bucket, chart.metric) > 0) tip += " not finite";
    content += path("tip", box(bucket.first_step, bucket.last_step, span, 2, kChartHeight - 2), tip);
  }
  return content;
}

// A cell's class in report.css. 0 is the usual norm, and each level is a further factor.
int level_of(double ratio) {
  constexpr std::array kFactors{2.0, 4.0, 16.0, 256.0};
  const auto steps =
      std::ranges::count_if(kFactors, [&](double each) { return ratio >= each || ratio <= 1 / each; });
  return static_cast<int>(ratio > 1 ? steps : -steps);
}

constexpr int kNonFinite = 5;
constexpr int kNoValue = 6;

struct HeatRow {
  std::size_t tensor = 0;
  std::vector<int> levels;
  double weight = 0;
};

// Its weight says how far it strayed: one step far out counts for more than many a little way out.
HeatRow heat_row(const plot::Heat& heat, std::size_t tensor) {
  HeatRow row{tensor};
  for (std::size_t column = 0; column < heat.grid.columns.size(); ++column) {
    const std::size_t cell = heat.grid.cell(tensor, column);
    int level = level_of(heat.measured[cell]);
    if (heat.shades[cell] == plot::kNoValue) level = kNoValue;
    if (heat.shades[cell] == plot::kNonFinite) level = kNonFinite;
    if (level != kNoValue) row.weight += std::pow(64, std::abs(level));
    row.levels.push_back(level);
  }
  return row;
}

std::string heat_legend() {
  std::string legend;
  int level = -4;
  for (const char* words : {"÷256", "÷16", "÷4", "÷2", "usual", "×2", "×4", "×16", "×256", "not finite"}) {
    legend += formatted("<span><i class=level{}></i>{}</span>", level++, words);
  }
  return legend;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char each : model::printable(text)) {
    safe += std::string_view("&<>\"'").contains(each) ? formatted("&#{};", int{each}) : std::string(1, each);
  }
  return safe;
}

std::string health_svg(const query::Series& series, const std::vector<query::Alert>& alerts, Span span) {
  constexpr std::array kKinds{"finite", "skipped", "missing", "non-finite"};
  constexpr std::array kHeights{6, 10, 14, 18};
  std::array<std::string, kKinds.size()> shapes;
  for (const query::Bucket& bucket : series.buckets) {
    const auto health = static_cast<std::size_t>(plot::health_of(bucket));
    shapes.at(health) +=
        box(bucket.first_step, bucket.last_step, span, 38 - kHeights.at(health), kHeights.at(health), 2);
  }
  std::string content = text_at(0, 13, "title", "Alerts") + text_at(0, 37, "title", "Steps");
  for (std::size_t i = 0; i < shapes.size(); ++i) content += path(kKinds.at(i), shapes.at(i));

  std::map<std::pair<model::Severity, long>, const query::Alert*> marks;  // one to a place, the worst on top
  for (const query::Alert& alert : alerts) {
    const auto step = static_cast<double>(alert.step);
    if (span.contains(step)) marks.try_emplace({alert.severity, std::lround(x_of(step, span) / 4)}, &alert);
  }
  for (const auto& [place, alert] : marks) {
    constexpr std::array kMarks{"m-3 9a3 3 0 1 0 0-.1z", "m0 3l6 11h-12z", "m0 2l6.5 6.5-6.5 6.5-6.5-6.5z"};
    const double x = x_of(static_cast<double>(alert->step), span);
    content += path(name_of(alert->severity),
                    formatted("M{:.1f} 0{}", x, kMarks.at(static_cast<std::size_t>(alert->severity))),
                    line_of(*alert));
  }
  return svg("Alerts and the health of each step", 46, content);
}

std::string chart_svg(const Chart& chart, Span span, std::optional<std::int64_t> focus) {
  const plot::Curve curve = plot::curve_of(chart.series, chart.metric, span);
  const auto y_of = [&](double position) {
    return kChartHeight - share_of(position, curve.axis.limits) * (kChartHeight - 8);
  };
  std::string content = text_at(0, 14, "title", plot::elided(chart.title, 19));
  const double least_gap = 11;
  double last_y = kWidth;
  for (const plot::Tick& tick : plot::ticks_of(curve.axis, 6)) {
    const double y = y_of(tick.position);
    if (last_y - y < least_gap) continue;
    last_y = y;
    content += path("grid", formatted("M{} {:.1f}H{}", kLeft, y, kRight)) +
               text_at(kLeft - 6, y + 4, "end value", tick.label);
  }
  if (focus && span.contains(static_cast<double>(*focus))) {
    content +=
        path("focus", formatted("M{:.1f} 2V{}", x_of(static_cast<double>(*focus), span), kChartHeight));
  }
  std::string line;
  std::string dots;  // values with no neighbour, which a line would not show
  const std::vector<double>& positions = curve.line.positions;
  const auto exists = [&](std::size_t i) { return i < positions.size() && !std::isnan(positions[i]); };
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (!exists(i)) continue;
    const std::string point = formatted("{:.1f} {:.1f}", x_of(curve.line.steps[i], span), y_of(positions[i]));
    line += (exists(i - 1) ? 'L' : 'M') + point;
    if (!exists(i - 1) && !exists(i + 1)) dots += 'M' + point + "h0";
  }
  std::string crosses;
  for (const double step : curve.non_finite)
    crosses += formatted("M{:.1f} 8m-3-3l6 6m0-6l-6 6", x_of(step, span));
  content += path("frame", formatted("M{} 2V{}H{}", kLeft, kChartHeight, kRight)) + path("curve", line) +
             path("dots", dots) + path("cross", crosses) + step_axis(span, kChartHeight) + tips(chart, span);
  return svg(chart.title, kChartHeight + kAxisHeight + 6, content);
}

std::string heat_map_html(const plot::Heat& heat, Span span) {
  const query::Grid& norms = heat.grid;
  std::vector<HeatRow> rows;
  for (std::size_t i = 0; i < norms.tensors.size(); ++i) {
    if (norms.tensors[i].kind == "gradient") rows.push_back(heat_row(heat, i));
  }
  const std::size_t gradients = rows.size();
  if (gradients == 0 || norms.columns.empty()) return {};
  std::ranges::stable_sort(rows, std::greater(), &HeatRow::weight);
  rows.resize(std::min(gradients, kMostRows));
  std::ranges::sort(rows, {}, &HeatRow::tensor);

  std::string names;
  std::map<int, std::string> shapes;
  double top = 0;
  for (const HeatRow& row : rows) {
    const std::string& name = norms.tensors[row.tensor].name;
    names += formatted(
        "<g><title>{}</title>{}</g>", escaped(name),
        text_at(kLeft - 6, top + 10, "end name", plot::elided(model::printable(name), kNameCharacters)));
    for (std::size_t first = 0, last = 0; first < row.levels.size(); first = ++last) {
      const int level = row.levels[first];
      while (last + 1 < row.levels.size() && row.levels[last + 1] == level) ++last;
      shapes[level] +=
          box(norms.columns[first].first_step, norms.columns[last].last_step, span, top, kRowHeight - 1, 2);
    }
    top += kRowHeight;
  }
  std::string cells;
  for (const int level : {0, -1, 1, -2, 2, -3, 3, -4, 4, kNonFinite})
    cells += path(formatted("level{}", level), shapes[level]);
  const bool is_thinned = std::ranges::any_of(norms.columns, &query::Column::thinned);
  return formatted(
      "<h3>Each gradient&#39;s norm against its own baseline</h3>{}<p class=legend>{}</p><p "
      "class=aside>{}{}</p>\n",
      svg("Gradient norms by step", top + kAxisHeight, names + cells + step_axis(span, top)), heat_legend(),
      rows.size() < gradients ? formatted("These {} of {} strayed furthest. ", rows.size(), gradients) : "",
      is_thinned ? "Older steps were thinned: their wider columns keep the extremes." : "");
}

std::string histogram_svg(const kernels::Histogram& histogram, Span decades) {
  std::array<double, 48> columns{};
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    const double middle = std::abs(std::midpoint(histogram.edges[i], histogram.edges[i + 1]));
    if (histogram.counts[i] == 0) continue;
    columns.at(std::lround(share_of(std::log10(middle), decades) * (columns.size() - 1))) +=
        histogram.counts[i];
  }
  const double tallest = std::ranges::max(columns);
  std::string bars;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns.at(i) > 0) bars += formatted("M{} 18v-{:.1f}h3V18z", 3 * i, 1 + 17 * columns.at(i) / tallest);
  }
  return formatted("<svg width=144 height=19>{}{}</svg>", path("grid", "M0 18.5H144"), path("bars", bars));
}

}  // namespace monitor::cli
