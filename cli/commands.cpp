#include "cli/commands.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "cli/columns.hpp"
#include "cli/explain.hpp"
#include "cli/pages.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/query/absence.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::cli {
namespace {

// Prints rows as they arrive: as one table, or as one JSON array with a row on each line.
template <class Row>
class Listing {
 public:
  // `when_empty` is what a person reads in place of a table with no rows.
  Listing(const Options& options, std::string when_empty)
      : json_(options.json), when_empty_(std::move(when_empty)) {}

  void add(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      if (json_) {
        std::cout << (is_empty_ ? "[\n" : ",\n") << query::to_json(row);
      } else {
        mark_attempt(row);
        add_to(table_, row);
      }
      is_empty_ = false;
    }
    if (!json_ && !is_empty_) table_.print();
  }

  void finish() const {
    if (json_) {
      std::cout << (is_empty_ ? "[]\n" : "\n]\n");
    } else if (is_empty_) {
      std::cout << model::printable(when_empty_) << '\n';
    }
  }

 private:
  void mark_attempt(const Row& row) {
    if constexpr (requires { row.step + row.attempt; }) {
      if (row.attempt != attempt_) table_.add({"resumed", formatted("attempt {}", row.attempt)});
      attempt_ = row.attempt;
    }
  }

  std::int32_t attempt_ = 0;
  bool json_;
  std::string when_empty_;
  bool is_empty_ = true;
  Table table_{titles_for(Row())};
};

template <class Row>
void list(const std::vector<Row>& rows, const Options& options, const std::string& when_empty = "") {
  Listing<Row> listing(options, when_empty);
  listing.add(rows);
  listing.finish();
}

// For a command that acts: a sentence for people, the rows for programs.
template <class Row>
void report(const std::vector<Row>& rows, const Options& options, const std::string& sentence) {
  list(options.json ? rows : std::vector<Row>(), options, sentence);
}

std::string why_no_detail(const query::StepTensors& answer, std::int64_t step) {
  std::string text =
      formatted("the tensors of step {} were {}", step,
                answer.detail == query::Detail::thinned ? "thinned to keep the run within history.detail_mb"
                                                        : "dropped because the daemon was away or behind");
  if (answer.nearest_whole_step)
    text += formatted(": the nearest whole step is {}", *answer.nearest_whole_step);
  if (answer.detail == query::Detail::thinned) text += ", and `monitorctl trend` has their extremes";
  return text;
}

query::StepTensors whole_step(const query::Client& client, const Options& options, bool histograms) {
  query::TensorsQuery question = options.tensors;
  question.histograms = histograms;
  if (options.attempt) question.attempt = options.range_in(client.run(options.run)).attempt;
  query::StepTensors answer = client.tensors(options.run, question);
  if (!answer.step) {
    if (question.step)
      throw std::runtime_error(why_no_step(client.run(options.run), *question.step, question.attempt));
  } else if (answer.detail != query::Detail::whole) {
    throw std::runtime_error(why_no_detail(answer, *answer.step));
  } else if (question.name && answer.tensors.empty()) {
    throw std::runtime_error(formatted("step {} has no tensor '{}'", *answer.step, *question.name));
  }
  return answer;
}

}  // namespace

query::StepRange Options::range_in(const query::RunRow& row) const {
  if (attempt && !std::ranges::contains(row.attempts, *attempt, &query::AttemptRow::attempt)) {
    throw std::runtime_error(why_no_attempt(row, *attempt));
  }
  const query::StepRange all;
  const query::StepRange asked{from.value_or(all.from), to.value_or(all.to), attempt};
  if (asked.from <= asked.to) return asked;
  throw std::runtime_error(formatted("--from {} is past --to {}: swap them", asked.from, asked.to));
}

void note(const std::string& words) { std::cerr << "monitorctl: " << model::printable(words) << '\n'; }

void announce_file(const std::filesystem::path& path, const Options& options) {
  std::cout << (options.json ? "[" + query::to_json(path.string()) + "]" : model::printable(path.string()))
            << '\n';
}

void show_runs(const query::Client& client, const Options& options) {
  list(client.runs(), options, "No runs.");
}

void show_run(const query::Client& client, const Options& options) {
  const query::RunRow run = client.run(options.run);
  options.json ? list(std::vector{run}, options) : details_of(run).print();
}

void show_steps(const query::Client& client, const Options& options) {
  const query::RunRow run = client.run(options.run);
  if (options.packed) {
    return for_each_page(client, run.id, options.range_in(run), [](const auto& rows) {
      if (!rows.empty()) std::cout << query::to_json(rows, query::Form::packed);
    });
  }
  Listing<query::StepRow> listing(options, "No steps.");
  for_each_page(client, run.id, options.range_in(run), [&](const auto& rows) { listing.add(rows); });
  listing.finish();
}

void show_tensors(const query::Client& client, const Options& options) {
  list(whole_step(client, options, options.json).tensors, options, "No tensors.");
}

void show_range(const query::Client& client, const Options& options) {
  const query::StepTensors step = whole_step(client, options, true);
  list(step.step ? range_rows(step, options.scales) : std::vector<query::RangeRow>(), options, "No steps.");
}

void show_story(const query::Client& client, const Options& options) {
  const query::Explanation story = client.explain(options.run, options.tensors.step, options.attempt);
  if (options.json) {
    std::cout << "[\n" << query::to_json(story) << "\n]\n";
  } else {
    print_story(story);
  }
}

void show_trend(const query::Client& client, const Options& options) {
  const query::RunRow run = client.run(options.run);
  const std::optional<std::string>& name = options.tensors.name;
  const query::Grid grid =
      client.grid(run.id, {options.metric, options.range_in(run), options.buckets, name});
  if (name && grid.tensors.empty())
    throw std::runtime_error(formatted("run {} has no tensor '{}'", run.id, *name));
  const auto value = [](float number) { return std::isnan(number) ? std::nullopt : std::optional(number); };
  std::vector<query::TrendRow> rows;
  for (std::size_t cell = 0; cell < grid.min.size(); ++cell) {
    const query::TensorName& tensor = grid.tensors[cell / grid.columns.size()];
    const query::Column& column = grid.columns[cell % grid.columns.size()];
    rows.push_back({tensor.name, tensor.kind, column.first_step, column.last_step, column.steps,
                    value(grid.min[cell]), value(grid.max[cell]), grid.non_finite[cell] != 0,
                    column.thinned});
  }
  list(rows, options, "No tensors in these steps.");
}

void show_scale(const query::Client& client, const Options& options) {
  list(client.scale(options.run), options, "No loss-scale decisions.");
}

void show_alerts(const query::Client& client, const Options& options) {
  list(client.alerts(options.run), options, "No alerts.");
}

void show_status(const query::Client& client, const Options& options) {
  list(std::vector{client.status()}, options);
}

void check_config(const query::Client& client, const Options& options) {
  list(client.check_config(options.file), options, "The config is valid, and turns every rule off.");
}

void show_rules(const query::Client& client, const Options& options) {
  list(client.rules(options.run), options, "The run's config turns every rule off.");
}

void replay_run(const query::Client& client, const Options& options) {
  const query::Replay replay = client.replay(options.run, options.file);
  list(replay.alerts, options, formatted("No alerts in {}.", model::counted(replay.steps, "step")));
  if (replay.steps_without_detail > 0) {
    std::cerr << formatted(
        "monitorctl: {} of {} steps were thinned or dropped, so rules on tensors did not see them\n",
        replay.steps_without_detail, replay.steps);
  }
}

void remove_run(const query::Client& client, const Options& options) {
  const query::RunRow run = client.remove(options.run);
  report(std::vector{run}, options, formatted("Removed run {} {}", run.id, run.name));
}

void stop_daemon(const query::Client& client, const Options& options) {
  if (const auto last = client.stop()) {
    report(std::vector{*last}, options, formatted("Stopped monitord (pid {}).", last->pid));
  } else {
    list(std::vector<query::Status>(), options, "No daemon is running.");
  }
}

}  // namespace monitor::cli
