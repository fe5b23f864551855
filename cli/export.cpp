// `export` as CSV and JSON Lines.
#include <boost/pfr.hpp>
#include <charconv>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/pages.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::cli {
namespace {

template <class T>
constexpr bool kIsCell = std::is_arithmetic_v<T> || model::Named<T> || std::is_same_v<T, std::string> ||
                         std::is_same_v<T, std::vector<std::int64_t>>;
template <class T>
constexpr bool kIsCell<std::optional<T>> = kIsCell<T>;

// A row's columns are those fields of its JSON that fit in a cell.
template <class Row, class Use>
void for_each_cell(const Row& row, const Use& use) {
  boost::pfr::for_each_field_with_name(row, [&]<class T>(std::string_view key, const T& field) {
    if constexpr (std::is_same_v<T, kernels::Figures>) for_each_cell(field, use);
    if constexpr (kIsCell<T>) use(key, field);
  });
}

// Writes RFC 4180, with line feeds.
class Csv {
 public:
  explicit Csv(Output& output) : output_(output) {}

  template <class T>
  void cell(const T& value) {
    put(value);
    line_ += ',';
  }

  void end_line() {
    line_.back() = '\n';
    output_.write(line_);
    line_.clear();
  }

 private:
  template <class T>
  void put(const std::optional<T>& value) {
    if (value) put(*value);
  }

  void put(bool flag) { line_ += flag ? "true" : "false"; }
  void put(const std::vector<std::int64_t>& numbers) { put(model::bracketed(numbers)); }

  template <model::Named T>
  void put(T value) {
    line_ += model::name_of(value);
  }

  // The shortest digits that read back as the same number.
  template <class T>
    requires std::is_arithmetic_v<T>
  void put(T number) {
    std::array<char, 32> digits{};
    if (std::isnan(number)) number = std::numeric_limits<T>::quiet_NaN();  // with no sign
    line_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  }

  void put(const std::string& given) {
    const std::string& text = is_terminal_ ? model::printable(given) : given;
    const bool is_quoted = text.find_first_of(",\"\r\n") != std::string::npos;
    if (is_quoted) line_ += '"';
    if (text.find_first_of("=+-@\t\r") == 0) line_ += '\'';  // or a spreadsheet would run it as a formula
    for (const char each : text) line_.append(each == '"' ? 2 : 1, each);
    if (is_quoted) line_ += '"';
  }

  Output& output_;
  const bool is_terminal_ = output_.is_terminal();
  std::string line_;
};

template <class Row>
class Sheet {
 public:
  // `scalars` are the names of the columns that follow a step's own.
  explicit Sheet(const Options& options, std::vector<std::string> scalars = {})
      : is_csv_(options.format == "csv"), scalars_(std::move(scalars)), output_(options.output) {
    if (!is_csv_) return;
    for_each_cell(Row(), [&](std::string_view key, const auto&) { csv_.cell(std::string(key)); });
    for (const std::string& name : scalars_) csv_.cell("scalar." + name);
    csv_.end_line();
  }

  void add(const Row& row) {
    if (!is_csv_) return output_.write(query::to_json(row) + '\n');
    for_each_cell(row, [&](std::string_view, const auto& field) { csv_.cell(field); });
    if constexpr (std::is_same_v<Row, query::StepRow>) {
      for (const std::string& name : scalars_) {
        const auto found = std::ranges::find(row.scalars, name, &query::Scalar::name);
        csv_.cell(found == row.scalars.end() ? std::nullopt : std::optional(found->value));
      }
    }
    csv_.end_line();
  }

  void finish() { output_.finish(); }

 private:
  const bool is_csv_;
  const std::vector<std::string> scalars_;
  Output output_;
  Csv csv_{output_};
};

template <class Event>
void export_events(const std::vector<Event>& events, const query::StepRange& range, const Options& options) {
  Sheet<Event> sheet(options);
  for (const Event& event : within(events, range)) sheet.add(event);
  sheet.finish();
}

void export_steps(const query::Client& client, const std::string& id, const query::StepRange& range,
                  const Options& options) {
  std::vector<std::string> names;
  for (const query::ScalarTrack& track : client.scalars(id, range, 2).scalars) names.push_back(track.name);
  Sheet<query::StepRow> sheet(options, names);
  for_each_page(client, id, range, [&](const std::vector<query::StepRow>& rows) {
    for (const query::StepRow& row : rows) {
      if (options.wants(row.step)) sheet.add(row);
    }
  });
  sheet.finish();
}

void export_tensors(const query::Client& client, const std::string& id, const query::StepRange& range,
                    const Options& options) {
  std::vector<query::TensorsQuery> questions;
  std::uint64_t without_detail = 0;
  for_each_page(client, id, range, [&](const std::vector<query::StepRow>& rows) {
    for (const query::StepRow& row : rows) {
      if (!options.wants(row.step)) continue;
      if (row.detail != query::Detail::whole) {
        ++without_detail;
      } else if (questions.empty() || questions.back().step != row.step ||
                 questions.back().attempt != row.attempt) {
        questions.push_back({row.step, options.tensors.name, options.format != "csv", row.attempt});
      }
    }
  });
  Sheet<query::TensorRow> sheet(options);
  bool has_any = false;
  for_each_detail(client, id, questions, [&](std::size_t, const query::StepTensors& step) {
    if (step.detail != query::Detail::whole) ++without_detail;  // thinned since it was listed
    for (const query::TensorRow& tensor : step.tensors) sheet.add(tensor);
    has_any |= !step.tensors.empty();
  });
  if (options.tensors.name && !has_any && !questions.empty()) {
    throw std::runtime_error("these steps have no tensor '" + *options.tensors.name + "'");
  }
  sheet.finish();
  if (without_detail > 0)
    note("left out " + model::counted(without_detail, "step") + " whose tensors were thinned or dropped");
}

}  // namespace

void export_run(const query::Client& client, const Options& given) {
  if (given.format.empty() && given.output.ends_with(".json")) {
    throw std::runtime_error(
        "export writes JSON Lines: name the file .jsonl, or use `steps --json` for one array");
  }
  Options options = given;
  if (options.format.empty())
    options.format = options.json || options.output.ends_with(".jsonl") ? "jsonl" : "csv";
  const query::RunRow run = client.run(options.run);
  query::StepRange range = options.range_in(run);
  if (options.format == "tensorboard") return export_tensorboard(client, run, range, options);
  if (options.tensors.name && options.table != "tensors")
    throw std::runtime_error("--name needs --table tensors");
  if (options.table == "alerts") return export_events(client.alerts(run.id), range, options);
  if (options.table == "scale") return export_events(client.scale(run.id), range, options);
  range.to = std::min(range.to, std::max(range.from, run.last_step.value_or(0)));  // a live run has no end
  (options.table == "tensors" ? export_tensors : export_steps)(client, run.id, range, options);
}

}  // namespace monitor::cli
