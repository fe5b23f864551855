// Damaged history. A block's checksum would stop nearly every input, so inputs are compressed here.
#include <zstd.h>

#include "daemon/history/database.hpp"
#include "daemon/history/digest.hpp"
#include "daemon/history/to_rows.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/merge.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace monitor::fuzz {
namespace {

template <class Read>
bool accepts(Read read) try {
  read();
  return true;
} catch (const std::runtime_error&) {
  return false;
}

bool run_steps(std::string_view summaries, std::string_view details) {
  std::vector<std::pair<model::StepRecord, model::StepSummary>> steps;
  const bool is_accepted = accepts([&] {
    std::shared_ptr<const model::Schema> scalars;
    history::DetailBlock block(history::compress(details));
    for (const model::StepSummary& step : history::read_summaries(history::compress(summaries))) {
      steps.emplace_back(
          step.has_detail ? block.read(step, true) : history::record_without_detail(step, scalars), step);
    }
  });
  Consumer consumer;
  for (const auto& [record, step] : steps) {
    consumer.take(record, step);
    history::tensors_of(record, {.histograms = false, .pooled = true}, 0);
  }
  return is_accepted;
}

bool run_digests(std::string_view extremes, std::string_view magnitudes) {
  std::vector<std::string> parts(history::Digest::kFirstMagnitudesPart + 1);
  parts.front() = extremes;
  parts.back() = magnitudes;
  return accepts([&] {
    history::Digest whole;
    history::Digest entry;
    for (const std::size_t place : {0, 1}) {
      entry.read(parts, place, sample_schema().tensors.size());
      whole.take(entry);
    }
    for (const history::Extremes& metric : whole.metrics) {
      expect(metric.min.size() <= extremes.size(), "a few bytes do not stand for millions of tensors");
    }
    std::vector<std::string> written;
    whole.write(written, 0);
  });
}

bool run_rule_state(std::string_view state) {
  Consumer consumer;
  if (!consumer.judge.restore(state)) return false;
  static const std::array records{sample_record(kOverflowStep), sample_record(kSampleSteps)};
  for (const model::StepRecord& record : records) consumer.judge.step(record, summarize(record, {}));
  consumer.judge.silence({1e6, 1e6});
  consumer.judge.end({});
  return true;
}

// An input is the name of a decoder and what it decodes.
bool run_blocks(std::string_view input) {
  const std::string_view decoder = take_part(input);
  if (decoder == "rules") return run_rule_state(input);
  if (decoder == "frame") return accepts([&] { history::read_summaries(input); });
  const std::string_view first = take_part(input);
  return decoder == "digests" ? run_digests(first, input) : run_steps(first, input);
}

std::vector<std::string> blocks() {
  std::vector<std::string> seeds;
  for (const int form : {0, 1, 2}) {  // of a run, a rank and a job
    model::StepRecord record = sample_record(kOverflowStep);
    if (form > 0) model::add_share(record, false, "cpu");
    if (form > 1) record = model::Merger(2).merge({{{1, summarize(record, {}), record}}});
    record.sequence = 1;
    std::string summary;
    std::string detail;
    history::add_summary(summary, summarize(record, {}));
    history::add_detail(detail, record);
    seeds.push_back(joined({"steps", summary, detail}));
    if (form == 0) seeds.push_back(joined({"frame", history::compress(summary)}));
  }
  Daemon daemon;
  history::Database database(daemon.runs.file_of(Daemon::kIds[0]));
  const auto part = [&](std::size_t number) {
    return database.execAndGet(formatted("SELECT data FROM parts WHERE id % 8192 = {}", number)).getString();
  };
  for (const std::size_t metric : {0, 12}) {
    seeds.push_back(joined({"digests", part(metric), part(history::Digest::kFirstMagnitudesPart)}));
  }
  seeds.push_back(joined({"rules", database.execAndGet("SELECT data FROM rule_state").getString()}));
  return seeds;
}

struct Column {
  std::string table;
  std::string name;
  bool is_blob;

  [[nodiscard]] bool is_compressed() const { return is_blob && (table == "steps" || table == "details"); }
  [[nodiscard]] std::string row(std::size_t place) const {
    return formatted("({0}) = (SELECT {0} FROM {1} LIMIT 1 OFFSET {2})",
                     table == "buckets" ? "shift, cell" : "rowid", table, place);
  }
};

std::vector<Column> columns_of(history::Database& database) {
  std::vector<Column> columns;
  history::Statement row(database,
                         "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c "
                         "WHERE t.type = 'table'");
  while (row.executeStep()) columns.push_back({row.text(0), row.text(1), row.text(2) == "BLOB"});
  return columns;
}

void damage(const std::filesystem::path& file, std::string_view column_name, std::size_t row,
            std::string_view value) {
  history::Database database(file);
  static const std::vector<Column> columns = columns_of(database);
  for (const Column& column : columns) {
    if (column.table + "." + column.name != column_name) continue;
    const std::string bytes = column.is_compressed() ? history::compress(value) : std::string(value);
    const std::string sql =
        formatted("UPDATE {} SET {} = ? WHERE {}", column.table, column.name, column.row(row));
    column.is_blob ? database.change(sql, history::Blob{bytes}) : database.change(sql, bytes);
  }
}

// An input is a line of FILE ROW TABLE.COLUMN, with a byte for each number, and the new value of that cell.
// Readers then ask everything about the run, and its trainer comes back.
bool run_file(std::string_view input) {
  const std::size_t file = take<std::uint8_t>(input) % 2;
  const std::size_t row = take<std::uint8_t>(input);
  const std::string_view column = take_part(input, "\n");
  Daemon daemon;
  if (!accepts([&] { damage(daemon.runs.file_of(Daemon::kIds[file]), column, row, input); })) return false;
  const bool is_readable = daemon.ask_everything(Daemon::kIds[file]).empty();
  try {
    const auto sink = daemon.jobs.open(Daemon::run_of(file), "");
    sink->append(sample_record(kSampleSteps));
    sink->end({});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the trainer is told
  }
  expect(daemon.ask(request_in("GET /v1/runs")) == 200, "the runs can be listed");
  const std::string other = std::string("GET /v1/run\nrun=") + Daemon::kIds[1 - file];
  expect(file == 0 || daemon.ask(request_in(other)) == 200, "another run can be read");
  return is_readable;
}

std::string decompressed(const std::string& block) {
  std::string entries(ZSTD_getFrameContentSize(block.data(), block.size()), '\0');
  ZSTD_decompress(entries.data(), entries.size(), block.data(), block.size());
  return entries;
}

std::vector<std::string> cells() {
  std::vector<std::string> seeds;
  Daemon daemon;
  const auto add = [&](history::Database& database, char file, const Column& column, char row) {
    const std::string sql =
        formatted("SELECT {} FROM {} WHERE {}", column.name, column.table, column.row(row));
    history::Statement cell(database, sql);
    if (!cell.executeStep() || cell.isColumnNull(0)) return;
    seeds.push_back(formatted("{}{}{}.{}\n{}", file, row, column.table, column.name,
                              column.is_compressed() ? decompressed(cell.text(0)) : cell.text(0)));
  };
  history::Database run(daemon.runs.file_of(Daemon::kIds[0]));
  history::Database rank(daemon.runs.file_of(Daemon::kIds[1]));
  for (const Column& column : columns_of(run)) {
    add(run, 0, column, 0);
    if (column.is_compressed() || column.name == "json") add(rank, 1, column, 0);
    if (column.name == "entries") add(run, 0, column, 1);
    if (column.table != "parts" || !column.is_blob) continue;
    // The magnitudes of a closed node and of an open one.
    const int parts = run.execAndGet("SELECT count(*) FROM metrics").getInt() + 1;
    for (const int node : {1, 2}) add(run, 0, column, static_cast<char>(node * parts - 1));
  }
  return seeds;
}

}  // namespace

const Target kBlocks{blocks, run_blocks};
const Target kFile{cells, run_file};

}  // namespace monitor::fuzz
