#include "daemon/history/attempt.hpp"

#include <algorithm>
#include <ranges>

#include "daemon/history/blocks.hpp"
#include "daemon/history/to_rows.hpp"
#include "libmonitor/model/bounds.hpp"
#include "libmonitor/query/json.hpp"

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
  return row.with(sequence).executeStep() ? read_summaries(row.blob(0)) : std::vector<StepSummary>();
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
             "SELECT (SELECT last_sequence FROM retention WHERE first_sequence <= ?1 "
             "ORDER BY first_sequence DESC LIMIT 1), "
             "ifnull((SELECT min(first_sequence) FROM retention WHERE first_sequence > ?1), ?2)") {}

  Detail find(const StepSummary& step) {
    if (!step.has_detail) return Detail::dropped;
    if (step.sequence >= next_sequence_ && row_.with(step.sequence, kLastSequence).executeStep()) {
      last_sequence_ = row_.count(0);
      next_sequence_ = row_.count(1);
    }
    return step.sequence <= last_sequence_ ? Detail::whole : Detail::thinned;
  }

 private:
  Statement row_;
  std::uint64_t last_sequence_ = 0;  // of the latest block so far
  std::uint64_t next_sequence_ = 0;  // where the next begins
};

bool holds(const StepRange& range, std::int64_t step) { return step >= range.from && step <= range.to; }

// Decodes each block of detail once, for steps that are asked for in the order they were recorded.
class DetailCursor {
 public:
  DetailCursor(Database& database, bool histograms) : database_(database), histograms_(histograms) {}

  // Empty for a step without detail.
  std::optional<model::StepRecord> read(const StepSummary& step) {
    if (!step.has_detail) return std::nullopt;
    if (step.sequence > last_sequence_ && step.sequence >= next_sequence_) load(step.sequence);
    if (!block_ || step.sequence > last_sequence_) return std::nullopt;
    model::StepRecord record = block_->read(step, histograms_);
    schema_ = record.schema;
    return record;
  }

 private:
  void load(std::uint64_t sequence) {
    Statement row(database_,
                  "SELECT last_sequence, iif(last_sequence >= ?1, data, NULL), "
                  "(SELECT min(first_sequence) FROM details WHERE first_sequence > ?1) FROM details "
                  "WHERE first_sequence <= ?1 ORDER BY first_sequence DESC LIMIT 1");
    if (!row.with(sequence).executeStep()) return;
    last_sequence_ = row.count(0);
    next_sequence_ = row.count(2);
    if (last_sequence_ >= sequence) block_.emplace(row.blob(1));
  }

  Database& database_;
  bool histograms_;
  std::optional<DetailBlock> block_;
  std::uint64_t last_sequence_ = 0;              // of the block
  std::uint64_t next_sequence_ = 0;              // where the next block begins
  std::shared_ptr<const model::Schema> schema_;  // held, so that the next step shares it
};

template <class Event>
void add_events(Database& database, const std::string& table, std::int32_t attempt, std::uint64_t& skip,
                std::vector<Event>& events) {
  Statement row(database, "SELECT json FROM " + table + " WHERE rowid > ? ORDER BY rowid");
  for (row.with(skip); row.executeStep();) {
    events.push_back(query::from_stored_json<Event>(row.blob(0)));
    if (!model::is_step(events.back().step))
      throw std::runtime_error("a row of its " + table + " is damaged");
    events.back().attempt = attempt;
  }
  const auto stored =
      static_cast<std::uint64_t>(database.execAndGet("SELECT max(rowid) FROM " + table).getInt64());
  skip -= std::min(skip, stored);
}

}  // namespace

Attempt::Attempt(const std::filesystem::path& file, std::uint64_t sequences_before)
    : database_(file), sequences_before_(sequences_before) {
  if (const std::size_t version = database_.version(); version > 0 && version < migrations().size()) {
    SQLite::Transaction transaction(database_, SQLite::TransactionBehavior::IMMEDIATE);
    database_.upgrade();
    transaction.commit();
  }
  database_.exec("BEGIN");
  head_ = database_.read_head();
}

std::uint64_t Attempt::last_sequence() const {
  return sequences_before_ + (head_ ? head_->run.steps + head_->run.gap_steps : 0);
}

StepSummary Attempt::last_step() {
  auto steps = summaries_at(database_, kLastSequence);
  if (steps.empty()) return {};
  steps.back().sequence += sequences_before_;
  return steps.back();
}

std::optional<StepRange> Attempt::extent() {
  Statement row(database_, "SELECT min(min_step), max(max_step) FROM steps INDEXED BY steps_by_step");
  row.executeStep();
  return row.isColumnNull(0) ? std::nullopt : std::optional(StepRange{row.integer(0), row.integer(1)});
}

std::vector<query::TensorName> Attempt::tensor_names() {
  std::vector<query::TensorName> names;
  for (Statement row(database_, "SELECT name, kind FROM tensors ORDER BY key"); row.executeStep();) {
    names.push_back({row.text(0), std::string(name_of(static_cast<model::TensorKind>(row.integer(1))))});
  }
  return names;
}

std::vector<WholeSteps> Attempt::whole_steps(std::uint64_t after) {
  std::vector<WholeSteps> blocks;
  Statement row(database_,
                "SELECT min_step, max_step, length(data) FROM details WHERE first_sequence > ? "
                "ORDER BY first_sequence");
  for (row.with(after - std::min(after, sequences_before_)); row.executeStep();) {
    blocks.push_back({row.integer(0), row.integer(1), row.count(2)});
  }
  return blocks;
}

void Attempt::add_steps(const query::StepsQuery& query, std::vector<query::StepRow>& rows) {
  const std::uint64_t after = query.after - std::min(query.after, sequences_before_);
  DetailFinder details(database_);
  for (const std::uint64_t block : blocks_for(database_, query.range, after)) {
    for (const StepSummary& step : summaries_at(database_, block)) {
      if (step.sequence <= after || !holds(query.range, step.step)) continue;
      if (rows.size() == query.limit) return;
      query::StepRow& row = rows.emplace_back(row_of(step, details.find(step)));
      row.sequence += sequences_before_;
      row.attempt = number();
    }
  }
}

void Attempt::add_buckets(const Zoom& zoom, Buckets& buckets) {
  if (zoom.shift < kStoredShifts.front()) {
    for (const std::uint64_t block : blocks_for(database_, zoom.range)) {
      for (const StepSummary& step : summaries_at(database_, block)) buckets.add(step);
    }
    return;
  }
  const int stored = *std::prev(std::ranges::upper_bound(kStoredShifts, zoom.shift));
  Statement rows(database_, "SELECT data FROM buckets WHERE shift = ? AND cell BETWEEN ? AND ?");
  rows.with(stored, zoom.range.from >> stored, zoom.range.to >> stored);
  while (rows.executeStep()) buckets.add(decode_bucket(rows.blob(0)));
}

query::StepTensors Attempt::tensors(const query::TensorsQuery& query) {
  const auto step = query.step ? find_step(database_, *query.step) : find_latest(database_);
  if (!step) return {};
  if (const auto record = DetailCursor(database_, query.histograms || query.pooled).read(*step)) {
    return tensors_of(*record, query, number());
  }
  return {.step = step->step,
          .detail = step->has_detail ? Detail::thinned : Detail::dropped,
          .nearest_whole_step = nearest_whole_step(database_, step->sequence),
          .loss_scale = step->scale_before,
          .attempt = number()};
}

void Attempt::add_alerts(std::uint64_t& skip, std::vector<model::Alert>& alerts) {
  add_events(database_, "alerts", number(), skip, alerts);
}

void Attempt::add_decisions(std::uint64_t& skip, std::vector<model::ScaleDecision>& decisions) {
  add_events(database_, "decisions", number(), skip, decisions);
}

bool Attempt::for_each_step(const RecordsQuery& query, const StepVisitor& visit) {
  const std::uint64_t after = query.after - std::min(query.after, sequences_before_);
  const std::uint64_t last = last_sequence() - sequences_before_;
  DetailCursor details(database_, query.depth == Depth::histograms);
  std::shared_ptr<const model::Schema> scalar_names;
  for (const std::uint64_t block : blocks_for(database_, query.range, after)) {
    for (StepSummary& step : summaries_at(database_, block)) {
      if (step.sequence <= after || step.sequence > last || !holds(query.range, step.step)) continue;
      const bool wants_detail = query.depth != Depth::totals && holds(query.detailed, step.step);
      auto record = wants_detail ? details.read(step) : std::nullopt;
      StoredStep stored{.record = record ? std::move(*record) : record_without_detail(step, scalar_names),
                        .detail = record            ? Detail::whole
                                  : step.has_detail ? Detail::thinned
                                                    : Detail::dropped,
                        .attempt = number()};
      stored.record.sequence = step.sequence += sequences_before_;
      step.has_detail = record.has_value();
      stored.summary = std::move(step);
      if (!visit(stored)) return false;
    }
  }
  return true;
}

}  // namespace monitor::history
