// `report`: one HTML page with no script and no reference to another file.
#include <chrono>
#include <sstream>

#include "cli/columns.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/pages.hpp"
#include "cli/svg.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/plot/words.hpp"
#include "report_style.hpp"

namespace monitor::cli {
namespace {

constexpr std::uint64_t kBuckets = 512;
constexpr std::int64_t kCloseUpSteps = 100;  // on each side
constexpr std::size_t kMostScalars = 8;
constexpr std::size_t kMostAlerts = 100;
constexpr std::size_t kMostDecisions = 30;
constexpr std::size_t kMostTensors = 25;
constexpr std::size_t kShortCellBytes = 40;

constexpr const char* kLegend =
    "<p class=legend><span><i class=finite></i>finite</span><span><i class=skipped></i>skipped</span>"
    "<span><i class=missing></i>lost, or no gradient</span><span><i class=non-finite></i>non-finite</span>"
    "<span><i class=info>●</i>info</span><span><i class=warning>▲</i>warning</span>"
    "<span><i class=critical>◆</i>critical</span><span><i class=critical>✕</i>NaN or infinity</span></p>"
    "<p class=aside>Logarithmic axes are compressed beyond the usual values. Hover for exact figures.</p>\n";

std::string element(std::string_view tag, std::string_view text, std::string_view kind = {}) {
  return formatted("<{0}{1}{2}>{3}</{0}>", tag, kind.empty() ? "" : " class=", kind, escaped(text));
}

std::string titles_html(const Cells& titles) {
  std::string html;
  for (const std::string& title : titles) html += element("th", title);
  return html;
}

std::string cells_html(const Cells& cells) {
  std::string html;
  for (const std::string& cell : cells)
    html += element("td", cell, cell.size() <= kShortCellBytes ? "short" : "");
  return html;
}

std::string table_html(const std::string& rows) {
  return "<div class=scroll><table>" + rows + "</table></div>\n";
}

// With the columns that the command line gives it.
template <class Row>
Cells cells_of(const Row& row) {
  Table table({});
  add_to(table, row);
  return table.rows().back();
}

std::string row_tag(const query::Alert& alert) { return formatted("<tr class={}>", name_of(alert.severity)); }
std::string row_tag(const query::ScaleDecision&) { return "<tr>"; }

// The plots are worth having even when the story cannot be told.
query::Explanation story_of(const query::Client& client, const std::string& id, const Options& options) {
  try {
    return client.explain(id, options.tensors.step, options.attempt);
  } catch (const query::Refused& error) {
    if (options.tensors.step) throw;
    return {.headline = std::string("There is no explanation: ") + error.what()};
  }
}

std::string explanation_html(const query::Explanation& story) {
  using enum query::Finding;
  const char* kind = "critical";
  if (story.finding == healthy) kind = "healthy";
  if (story.finding == unknown) kind = "unknown";
  if (story.finding == overflow || story.finding == spike) kind = "warning";
  std::string html = formatted("<p class='headline {}'>{}</p>\n", kind, element("span", story.headline));
  for (const query::Section& section : story.sections) {
    std::string lines;
    for (const std::string& line : section.lines)
      lines += element(section.lines.size() > 1 ? "li" : "p", line);
    html +=
        element("h3", section.title) + (section.lines.size() > 1 ? "<ul>" + lines + "</ul>" : lines) + "\n";
  }
  return html;
}

class Report {
 public:
  Report(const query::Client& client, const Options& options)
      : client_(client),
        run_(client.run(options.run)),
        range_(options.range_in(run_)),
        story_(story_of(client, run_.id, options)),
        alerts_(within(client.alerts(run_.id), range_)) {}

  [[nodiscard]] const std::string& id() const { return run_.id; }

  [[nodiscard]] std::string html() const {
    const query::Series series = client_.series(run_.id, range_, kBuckets);
    return head() + explanation_html(story_) + (series.width > 1 ? close_up() : "") +
           plots(series.buckets.empty() || range_.from > run_.first_step || range_.to < run_.last_step
                     ? "The chosen steps"
                     : "The whole run",
                 range_, series) +
           scalars(span_of(series)) + events("Alerts", "alerts", alerts_) + tensors() +
           events("Loss-scale decisions", "scale", within(client_.scale(run_.id), range_)) + facts() +
           "</html>\n";
  }

 private:
  [[nodiscard]] std::string head() const {
    return formatted(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>"
        "<meta name=viewport content='width=device-width, initial-scale=1'>"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
        "'unsafe-inline'\">\n"
        "{}<style>{}</style>\n{}{}\n",
        element("title", run_.name + " · libmonitor"), kReportStyle, element("h1", run_.name),
        element("p",
                formatted("{}. Written {:%F %R} UTC.", summary_of(run_), std::chrono::system_clock::now()),
                "aside"));
  }

  [[nodiscard]] std::string plots(const std::string& title, const query::StepRange& range,
                                  const query::Series& series) const {
    if (series.buckets.empty()) return {};
    const plot::Span span = span_of(series);
    std::string html = health_svg(series, alerts_, span);
    for (const Chart& chart : main_charts(series)) html += chart_svg(chart, span, story_.step);
    html += kLegend;
    if (series.width > 1) {
      html +=
          element("p", formatted("Each point gives the least and greatest value of {} steps.", series.width),
                  "aside");
    }
    html += heat_map_html(plot::heat_of(client_.grid(run_.id, {.range = range, .buckets = kBuckets}), true),
                          span);
    return element("h2", title) + "<div class=scroll>" + html + "</div>\n";
  }

  [[nodiscard]] std::string close_up() const {
    if (!story_.step) return {};
    const auto step = static_cast<double>(*story_.step);
    const query::StepRange around{plot::to_step(step - kCloseUpSteps), plot::to_step(step + kCloseUpSteps),
                                  range_.attempt};
    return plots(formatted("Around step {}", *story_.step), around,
                 client_.series(run_.id, around, kBuckets));
  }

  [[nodiscard]] std::string scalars(plot::Span span) const {
    const query::ScalarSeries all = client_.scalars(run_.id, range_, kBuckets);
    if (all.scalars.empty()) return {};
    std::string html = element("h2", "The trainer's scalars") + "<div class=scroll>";
    for (std::size_t i = 0; i < std::min(all.scalars.size(), kMostScalars); ++i) {
      const std::string& name = all.scalars[i].name;
      html += chart_svg({model::printable(name), plot::series_of(all, name), plot::Metric::grad_norm}, span,
                        story_.step);
    }
    if (all.scalars.size() > kMostScalars) {
      html += element(
          "p", formatted("And {} more, which monitorctl export has.", all.scalars.size() - kMostScalars),
          "aside");
    }
    return html + "</div>\n";
  }

  // Of a long list, its beginning and its end.
  template <class Event>
  [[nodiscard]] std::string events(std::string_view title, std::string_view command,
                                   const std::vector<Event>& all) const {
    if (all.empty()) return {};
    const std::size_t most = std::is_same_v<Event, query::Alert> ? kMostAlerts : kMostDecisions;
    std::string rows = "<tr>" + titles_html(titles_for(Event()));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i == most / 2 && all.size() > most) {
        rows += formatted("<tr><td class=aside colspan=9>{} more: monitorctl {} {}", all.size() - most,
                          command, run_.id);
        i = all.size() - most / 2;
      }
      rows += row_tag(all[i]) + cells_html(cells_of(all[i])) + "\n";
    }
    return element("h2", title) + table_html(rows);
  }

  [[nodiscard]] std::string tensors() const {
    query::StepTensors step = client_.tensors(run_.id, {.step = story_.step, .attempt = range_.attempt});
    if (step.nearest_whole_step)
      step = client_.tensors(run_.id, {.step = step.nearest_whole_step, .attempt = range_.attempt});
    const std::size_t count = step.tensors.size();
    if (count == 0) return {};
    sort_worst_first(step.tensors);
    step.tensors.resize(std::min(count, kMostTensors));

    double largest = 0;
    for (const query::TensorRow& tensor : step.tensors)
      largest = std::max(largest, tensor.figures.abs_max.value_or(0));
    const double top = largest > 0 ? std::ceil(std::log10(largest)) + 0.0 : 0;  // never -0
    const plot::Span decades{top - 10, top};
    const auto without_step = [](Cells cells) {
      cells.erase(cells.begin());
      cells.resize(titles_for(query::TensorRow()).size() - 1);
      return cells;
    };
    std::string rows = "<tr>" + titles_html(without_step(titles_for(query::TensorRow()))) +
                       element("th", formatted("|x|, 1e{} to 1e{}", decades.from, decades.to));
    for (const query::TensorRow& tensor : step.tensors) {
      rows += "<tr>" + cells_html(without_step(cells_of(tensor))) + "<td>" +
              (tensor.histogram ? histogram_svg(*tensor.histogram, decades) : "") + "\n";
    }
    return element("h2", formatted("Tensors at step {}", *step.step)) +
           element("p", formatted("{} of {}: the damaged first, then by norm.", step.tensors.size(), count),
                   "aside") +
           table_html(rows);
  }

  [[nodiscard]] std::string facts() const {
    query::RunRow run = run_;
    std::istringstream error(std::exchange(run.error, {}).value_or(""));
    const Table details = details_of(run);
    std::string rows;
    for (const Cells& cells : details.rows())
      rows += "<tr>" + element("th", cells.front()) + element("td", cells.back());
    std::string trace;
    for (std::string line; std::getline(error, line);) trace += escaped(line) + "\n";
    return element("h2", "The run") + table_html(rows) + (trace.empty() ? "" : "<pre>" + trace + "</pre>\n");
  }

  const query::Client& client_;
  const query::RunRow run_;
  const query::StepRange range_;
  const query::Explanation story_;
  const std::vector<query::Alert> alerts_;
};

}  // namespace

void write_report(const query::Client& client, const Options& options) {
  const Report report(client, options);
  const std::string path = options.output.empty() ? "report-" + report.id() + ".html" : options.output;
  const std::string html = report.html();
  Output output(path);
  output.write(html);
  output.finish();
  if (path != "-") announce_file(path, options);
}

}  // namespace monitor::cli
