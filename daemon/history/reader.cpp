#include "daemon/history/reader.hpp"

#include <algorithm>
#include <ranges>

#include "daemon/history/blocks.hpp"
#include "daemon/history/buckets.hpp"
#include "daemon/history/database.hpp"
#include "daemon/history/to_rows.hpp"

namespace monitor::history {
namespace {

using model::StepSummary;
using query::Detail;
using query::StepRange;

constexpr std::uint64_t kLastSequence = std::numeric_limits<std::int64_t>::max();

// The first sequences of the step blocks that may hold a step of `range` recorded after `after`, rising.
std::vector<std::uint64_t> blocks_for(Database& database, StepRange range, std::uint64_t after = 0) {
  Statement rows(database,
                 "SELECT first_sequence FROM steps INDEXED BY steps_by_step "
                 "WHERE max_step >= ? AND min_step <= ? AND last_sequence > ? ORDER BY first_sequence");
  std::vector<std::uint64_t> blocks;
  for (rows.with(range.from, range.to, after); rows.executeStep();) blocks.push_back(rows.count(0));
  return blocks;
}

// The block of steps that holds `sequence`, or else the one before.
std::vector<StepSummary> summaries_at(Database& database, std::uint64_t sequence) {
  Statement row(database,
                "SELECT data FROM steps WHERE first_sequence <= ? ORDER BY first_sequence DESC LIMIT 1");
  return row.with(sequence).executeStep() ? read_summaries(row.text(0)) : std::vector<StepSummary>();
}

// A step number may have been recorded twice, as after a rollback. The later record counts.
std::optional<StepSummary> find_step(Database& database, std::int64_t number) {
  const auto blocks = blocks_for(database, {number, number});
  for (const std::uint64_t block : std::views::reverse(blocks)) {
    const auto steps = summaries_at(database, block);
    const auto found = std::ranges::find(steps.rbegin(), steps.rend(), number, &StepSummary::step);
    if (found != steps.rend()) return *found;
  }
  return std::nullopt;
}

// The latest step with detail, or else the latest.
std::optional<StepSummary> find_latest(Database& database) {
  Statement row(database, "SELECT last_sequence FROM retention ORDER BY ordinal DESC LIMIT 1");
  const std::uint64_t sequence = row.executeStep() ? row.count(0) : kLastSequence;
  const auto steps = summaries_at(database, sequence);
  if (steps.empty()) return std::nullopt;
  const auto found = std::ranges::find(steps, sequence, &StepSummary::sequence);
  return found != steps.end() ? *found : steps.back();
}

std::optional<std::int64_t> nearest_whole_step(Database& database, std::uint64_t sequence) {
  Statement row(
      database,
      "SELECT iif(first_sequence > ?1, min_step, max_step) FROM details WHERE first_sequence = "
      "(SELECT first_sequence FROM retention ORDER BY max(first_sequence - ?1, ?1 - last_sequence))");
  return row.with(sequence).executeStep() ? std::optional(row.integer(0)) : std::nullopt;
}

// Finds what became of steps' detail. Steps must be asked for in the order they were recorded.
class DetailFinder {
 public:
  explicit DetailFinder(Database& database)
      : row_(database,
             "SELECT first_sequence, last_sequence FROM retention WHERE first_sequence <= ? "
             "ORDER BY first_sequence DESC LIMIT 1") {}

  Detail find(const StepSummary& step) {
    if (!step.has_detail) return Detail::dropped;
    if (step.sequence > last_sequence_ && row_.with(step.sequence).executeStep()) {
      block_ = row_.count(0);
      last_sequence_ = row_.count(1);
    }
    return step.sequence <= last_sequence_ ? Detail::whole : Detail::thinned;
  }

  // The key of the block that holds the last whole step found.
  [[nodiscard]] std::uint64_t block() const { return block_; }

 private:
  Statement row_;
  std::uint64_t block_ = 0;
  std::uint64_t last_sequence_ = 0;
};

// The narrowest buckets of which at most `buckets` cover the range.
int shift_for(StepRange range, std::uint64_t buckets) {
  const auto span = [&](int shift) {
    return static_cast<std::uint64_t>(range.to >> shift) - static_cast<std::uint64_t>(range.from >> shift);
  };
  int shift = 0;
  while (shift < std::numeric_limits<std::int64_t>::digits && span(shift) >= buckets) ++shift;
  return shift;
}

// Holds at least every bucket of the range, which must begin and end with one.
Buckets gather(Database& database, StepRange range, int shift) {
  Buckets buckets(shift);
  if (shift < kStoredShifts.front()) {
    for (const std::uint64_t block : blocks_for(database, range)) {
      for (const StepSummary& step : summaries_at(database, block)) buckets.add(step);
    }
    return buckets;
  }
  const int stored = *std::prev(std::ranges::upper_bound(kStoredShifts, shift));
  Statement rows(database, "SELECT data FROM buckets WHERE shift = ? AND cell BETWEEN ? AND ?");
  rows.with(stored, range.from >> stored, range.to >> stored);
  while (rows.executeStep()) buckets.add(decode_bucket(rows.text(0)));
  return buckets;
}

}  // namespace

Reader::Reader(const std::filesystem::path& file) : database_(std::make_unique<Database>(file)) {
  database_->exec("BEGIN");
  head_ = database_->read_head();
}

Reader::~Reader() = default;

StepSummary Reader::last_step() const {
  const auto steps = summaries_at(*database_, kLastSequence);
  return steps.empty() ? StepSummary() : steps.back();
}

std::vector<query::StepRow> Reader::steps(const query::StepsQuery& query) const {
  DetailFinder details(*database_);
  std::vector<query::StepRow> rows;
  for (const std::uint64_t block : blocks_for(*database_, query.range, query.after)) {
    for (const StepSummary& step : summaries_at(*database_, block)) {
      if (step.sequence <= query.after || step.step < query.range.from || step.step > query.range.to)
        continue;
      if (rows.size() == query.limit) return rows;
      rows.push_back(row_of(step, details.find(step)));
    }
  }
  return rows;
}

query::Series Reader::series(StepRange range, std::uint64_t buckets) const {
  Statement extent(*database_, "SELECT min(min_step), max(max_step) FROM steps INDEXED BY steps_by_step");
  extent.executeStep();
  range = {std::max(range.from, extent.integer(0)), std::min(range.to, extent.integer(1))};
  if (range.from > range.to) return {};

  const int shift = shift_for(range, buckets);
  query::Series series{.width = std::uint64_t{1} << shift};
  const auto low_bits = static_cast<std::int64_t>(series.width - 1);
  range = {range.from & ~low_bits, range.to | low_bits};
  const Buckets gathered = gather(*database_, range, shift);
  for (const auto& [cell, bucket] : gathered.cells()) {
    if (bucket.first_step >= range.from && bucket.first_step <= range.to) series.buckets.push_back(bucket);
  }
  return series;
}

query::StepTensors Reader::tensors(const query::TensorsQuery& query) const {
  const auto step = query.step ? find_step(*database_, *query.step) : find_latest(*database_);
  if (!step) return {};
  DetailFinder details(*database_);
  query::StepTensors answer{
      .step = step->step, .detail = details.find(*step), .loss_scale = step->scale_before};
  if (answer.detail != Detail::whole) {
    answer.nearest_whole_step = nearest_whole_step(*database_, step->sequence);
    return answer;
  }
  Statement row(*database_, "SELECT data FROM details WHERE first_sequence = ?");
  row.with(details.block()).executeStep();
  answer.tensors = rows_of(read_detail(row.text(0), step->sequence), *step, query);
  return answer;
}

std::vector<model::Alert> Reader::alerts(std::uint64_t skip) const {
  Statement row(
      *database_,
      "SELECT step, rule, severity, tensor, value, message FROM alerts WHERE rowid > ? ORDER BY rowid");
  std::vector<model::Alert> alerts;
  for (row.with(skip); row.executeStep();) {
    alerts.push_back({row.integer(0), row.text(1), row.named<model::Severity>(2), row.optional_text(3),
                      row.real(4), row.text(5)});
  }
  return alerts;
}

std::vector<model::ScaleDecision> Reader::decisions(std::uint64_t skip) const {
  Statement row(*database_,
                "SELECT step, decision, scale_before, scale_after, tensor, reason FROM decisions "
                "WHERE rowid > ? ORDER BY rowid");
  std::vector<model::ScaleDecision> decisions;
  for (row.with(skip); row.executeStep();) {
    decisions.push_back({row.integer(0), row.named<model::Decision>(1), row.real(2), row.real(3),
                         row.optional_text(4), row.text(5)});
  }
  return decisions;
}

}  // namespace monitor::history
