#include "cli/screen.hpp"

#include <boost/algorithm/string/replace.hpp>
#include "cli/columns.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::cli {
namespace {

using plot::Span;

constexpr int kMargin = 10;  // for the values' labels
constexpr int kLeastChartRows = 3;
constexpr int kMostChartRows = 12;

// Parameters of the terminal's "select graphic rendition".
constexpr const char* kPlain = "0";
constexpr const char* kBold = "1";
constexpr const char* kDim = "2";
constexpr const char* kRed = "31";
constexpr const char* kGreen = "32";
constexpr const char* kYellow = "33";
constexpr const char* kCyan = "36";
constexpr std::array kSeverityStyles{kDim, kYellow, kRed};

// Dots, two across and four down to a character, as Braille has them.
class Canvas {
 public:
  Canvas(int columns, int rows) : columns_(columns), rows_(rows), cells_(columns * rows) {}

  // Both are shares, from the lower left corner.
  void line_to(double across, double up, bool is_joined) {
    const double x = across * (2 * columns_ - 1);
    const double y = (1 - up) * (4 * rows_ - 1);
    const int dots = is_joined ? static_cast<int>(std::max(std::abs(x - x_), std::abs(y - y_))) + 1 : 1;
    for (int i = 1; i <= dots; ++i)
      set(std::lround(std::lerp(x_, x, 1.0 * i / dots)), std::lround(std::lerp(y_, y, 1.0 * i / dots)));
    x_ = x;
    y_ = y;
  }

  [[nodiscard]] int row_of(double up) const {
    return static_cast<int>(std::lround((1 - up) * (4 * rows_ - 1)) / 4);
  }

  [[nodiscard]] std::string text_of(int row, bool is_ascii) const {
    std::string text;
    for (int column = 0; column < columns_; ++column) {
      const unsigned dots = cells_[row * columns_ + column];
      if (dots == 0 || is_ascii) {
        text += dots == 0 ? ' ' : '*';
      } else {  // U+2800 and the dots, in UTF-8
        text += {'\xE2', static_cast<char>(0xA0U | dots >> 6U), static_cast<char>(0x80U | (dots & 0x3FU))};
      }
    }
    return text;
  }

 private:
  void set(long x, long y) {
    constexpr std::array<std::uint8_t, 8> kBits{0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80};
    cells_.at(y / 4 * columns_ + x / 2) |= kBits.at(y % 4 * 2 + x % 2);
  }

  int columns_;
  int rows_;
  std::vector<std::uint8_t> cells_;
  double x_ = 0;
  double y_ = 0;
};

std::string pace_of(const Sight& sight) {
  if (sight.latest.size() < 2 || sight.run->ending) return "";
  const double taken_s =
      static_cast<double>(sight.latest.back().time_ns - sight.latest.front().time_ns) * 1e-9;
  const auto idle_s = (os::wall_time_ns() - sight.run->updated_ns) / 1'000'000'000;
  return (taken_s > 0 ? formatted("   {} steps/s",
                                  plot::brief(std::round(10 * (sight.latest.size() - 1) / taken_s) / 10))
                      : "") +
         (idle_s >= 5 ? formatted("   no step for {} s", idle_s) : "");
}

class Screen {
 public:
  Screen(const Sight& sight, const Look& look)
      : sight_(sight), look_(look), span_(span_of(sight.series)), columns_(look.size.columns - kMargin - 1) {}

  std::vector<std::string> draw() {
    if (!sight_.problem.empty()) add(sight_.problem, kRed);
    if (sight_.run) {
      add_header();
      add_body();
    } else if (sight_.problem.empty()) {
      add("No runs yet. One appears here as soon as a trainer opens it.");
    }
    const std::size_t rows = look_.size.rows - (look_.keys.empty() ? 0 : 1);
    if (lines_.size() > rows || !look_.keys.empty()) lines_.resize(rows);
    if (!look_.keys.empty()) add(look_.keys, kDim);
    return lines_;
  }

 private:
  [[nodiscard]] std::string styled(const std::string& text, const char* style) const {
    return look_.has_colour && style != kPlain ? formatted("\x1b[{}m{}\x1b[m", style, text) : text;
  }

  // Any text, cut at the screen's edge.
  void add(std::string_view text, const char* style = kPlain) {
    std::string line = model::printable(text);
    if (look_.is_ascii) {
      boost::replace_all(line, "–", "-");
      boost::replace_all(line, "…", "~");
    }
    lines_.push_back(styled(formatted("{:.{}}", line, look_.size.columns), style));
  }

  [[nodiscard]] int column_of(double step) const {
    return std::min(static_cast<int>(share_of(step, span_) * columns_), columns_ - 1);
  }

  void add_header() {
    const query::RunRow& run = *sight_.run;
    const bool is_well = run.state == query::RunState::running || run.state == query::RunState::finished;
    add(formatted("{:.40}: {}", model::printable(run.name), summary_of(run)), is_well ? kBold : "1;31");
    if (sight_.latest.empty()) return;
    const query::StepRow& step = sight_.latest.back();
    std::string figures = formatted("step {}", step.step);
    if (step.loss) figures += "   loss " + plot::brief(step.loss);
    if (step.grad_norm) figures += "   norm " + plot::brief(step.grad_norm);
    if (step.non_finite_count > 0)
      figures += "   " + model::counted(step.non_finite_count, "non-finite element");
    if (step.loss_scale) figures += "   scale " + plot::brief(step.loss_scale);
    add(figures + pace_of(sight_));
  }

  // The rows go to alerts first, then to charts, then to tensors.
  void add_body() {
    const int free = look_.size.rows - static_cast<int>(lines_.size()) - 1;
    const auto alert_lines = last_alerts(std::max(3, free / 6));
    const int alerts = static_cast<int>(alert_lines.size());
    const int tensors = free < 24 ? 0 : std::min(static_cast<int>(sight_.tensors.size()), free / 7);
    const int chart_rows = free - 3 - (alerts > 0 ? alerts + 1 : 0) - (tensors > 0 ? tensors + 2 : 0);
    std::vector<Chart> charts = main_charts(sight_.series);
    charts.resize(std::clamp<int>(columns_ < 10 ? 0 : chart_rows / (kLeastChartRows + 1), 0,
                                  static_cast<int>(charts.size())));
    for (const Chart& chart : charts) {
      add_chart(chart, std::min(chart_rows / static_cast<int>(charts.size()) - 1, kMostChartRows));
    }
    if (!charts.empty()) add_step_rows();
    if (tensors > 0) add_tensors(tensors);
    if (alerts > 0) add("");
    for (const auto& [line, severity] : alert_lines)
      add(line, kSeverityStyles.at(static_cast<std::size_t>(severity)));
  }

  // A line for each, and up to three for the newest, whose advice is at its end.
  [[nodiscard]] std::vector<std::pair<std::string, model::Severity>> last_alerts(std::size_t rows) const {
    std::vector<std::pair<std::string, model::Severity>> lines;
    if (sight_.alerts.empty()) return lines;
    std::string rest = model::printable(line_of(sight_.alerts.back()));
    while (lines.size() < 3 && !rest.empty()) {
      std::string line = formatted("{:.{}}", rest, look_.size.columns);
      if (line.size() < rest.size() && line.rfind(' ') < line.size()) line.erase(line.rfind(' ') + 1);
      rest.erase(0, line.size());
      lines.emplace_back(line, sight_.alerts.back().severity);
    }
    for (auto alert = sight_.alerts.rbegin() + 1; alert != sight_.alerts.rend() && lines.size() < rows;
         ++alert) {
      lines.emplace(lines.begin(), line_of(*alert), alert->severity);
    }
    return lines;
  }

  void add_chart(const Chart& chart, int rows) {
    const plot::Curve curve = plot::curve_of(chart.series, chart.metric, span_);
    Canvas canvas(columns_, rows);
    for (std::size_t i = 0; i < curve.line.steps.size(); ++i) {
      if (std::isnan(curve.line.positions[i])) continue;
      canvas.line_to(share_of(curve.line.steps[i], span_),
                     share_of(curve.line.positions[i], curve.axis.limits),
                     i > 0 && !std::isnan(curve.line.positions[i - 1]));
    }
    std::vector<std::string> labels(rows);
    for (const plot::Tick& tick : plot::ticks_of(curve.axis, std::clamp(rows, 4, 6))) {
      labels.at(canvas.row_of(share_of(tick.position, curve.axis.limits))) = tick.label;
    }
    std::string crosses(columns_, ' ');
    for (const double step : curve.non_finite) crosses.at(column_of(step)) = 'x';
    const char* title = chart.metric == plot::Metric::loss        ? "loss"
                        : chart.metric == plot::Metric::grad_norm ? "grad norm"
                                                                  : "loss scale";
    lines_.push_back(styled(formatted("{:{}} ", title, kMargin), kBold) + styled(crosses, kRed));
    for (int row = 0; row < rows; ++row) {
      const std::string edge = formatted("{0:>{1}.{1}} {2}", labels[row], kMargin - 1,
                                         look_.is_ascii        ? "|"
                                         : labels[row].empty() ? "│"
                                                               : "┤");
      lines_.push_back(styled(edge, kDim) + styled(canvas.text_of(row, look_.is_ascii), kCyan));
    }
  }

  // The step axis, drawn as each column's worst health, then its alerts, then its numbers.
  void add_step_rows() {
    std::vector<int> health(columns_, -1);
    for (const query::Bucket& bucket : sight_.series.buckets) {
      const int last = column_of(static_cast<double>(bucket.last_step) + 0.49);
      for (int column = column_of(static_cast<double>(bucket.first_step) - 0.49); column <= last; ++column) {
        health[column] = std::max(health[column], static_cast<int>(plot::health_of(bucket)));
      }
    }
    for (const query::Alert& alert : sight_.alerts) {
      const auto step = static_cast<double>(alert.step);
      if (alert.severity != model::Severity::info && span_.contains(step)) health[column_of(step)] = 4;
    }
    const std::array<std::string, 6> marks{" ",
                                           styled(look_.is_ascii ? "-" : "─", kGreen),
                                           styled("s", kYellow),
                                           styled("?", kDim),
                                           styled("x", kRed),
                                           styled("!", "1;31")};
    std::string strip = styled(formatted("{:{}} ", "health", kMargin), kBold);
    for (const int each : health) strip += marks.at(each + 1);
    lines_.push_back(strip);

    std::string numbers = formatted("{:{}}", "step", kMargin);
    for (const std::int64_t step : step_ticks(span_, std::max(columns_ / 12, 2))) {
      const std::string label = std::to_string(step);
      const std::size_t start = kMargin + 1 + column_of(static_cast<double>(step)) - label.size() / 2;
      if (start > numbers.find_last_not_of(' ') + 1 &&
          start + label.size() <= static_cast<std::size_t>(look_.size.columns)) {
        numbers.resize(start, ' ');
        numbers += label;
      }
    }
    add(numbers, kDim);
    add(formatted("{:{}} ! alert   x not finite   s skipped   ? lost or no gradient", "", kMargin), kDim);
  }

  void add_tensors(int count) {
    const int name_columns = std::clamp(look_.size.columns - 52, 12, 48);
    const auto row = [&](const auto&... cells) {
      return formatted("{:{}} {:>11} {:>11} {:>8}  {}", cells...);
    };
    add("");
    add(row("TENSOR", name_columns, "L2_NORM", "ABS_MAX", "ZEROS", "NON_FINITE"), kDim);
    for (const query::TensorRow& tensor : std::span(sight_.tensors).first(count)) {
      const std::uint64_t damage =
          tensor.nan_count.value_or(0) + tensor.pos_inf_count.value_or(0) + tensor.neg_inf_count.value_or(0);
      const std::string zeros =
          tensor.count > 0U ? plot::percent(1.0 * tensor.zero_count.value_or(0) / *tensor.count) : "";
      add(row(plot::elided(model::printable(tensor.name), name_columns), name_columns,
              tensor.absent ? "absent" : plot::brief(tensor.figures.l2_norm),
              plot::brief(tensor.figures.abs_max), zeros, damage),
          damage > 0 ? kRed : kPlain);
    }
  }

  const Sight& sight_;
  const Look& look_;
  const Span span_;
  const int columns_;  // of a chart
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> draw(const Sight& sight, const Look& look) { return Screen(sight, look).draw(); }

}  // namespace monitor::cli
