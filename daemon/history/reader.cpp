#include "daemon/history/reader.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "daemon/history/attempt.hpp"

namespace monitor::history {
namespace {

using query::StepRange;

// Calls `take` with each bucket, rising, and returns their width.
std::uint64_t gather(const Attempts& attempts, StepRange range, std::uint64_t most_buckets,
                     const std::function<void(const StepBucket&)>& take) {
  const auto zoom = zoom_for(attempts, range, most_buckets);
  if (!zoom) return 1;
  Buckets buckets(zoom->shift);
  for (Attempt* attempt : attempts) attempt->add_buckets(*zoom, buckets);
  for (const auto& [cell, bucket] : buckets.cells()) {
    const std::int64_t first_step = bucket.totals.first_step;
    if (first_step >= zoom->range.from && first_step <= zoom->range.to) take(bucket);
  }
  return zoom->width();
}

// Lets the files' writers in for as long as it lives. One inside another does nothing.
class Unlocked {
 public:
  explicit Unlocked(const Attempts& attempts) {
    for (Attempt* attempt : attempts) {
      if (attempt->database().tryExec("COMMIT") == SQLite::OK) unlocked_.push_back(attempt);
    }
  }
  ~Unlocked() {
    for (Attempt* attempt : unlocked_) attempt->database().tryExec("BEGIN");
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  Attempts unlocked_;
};

void pad(query::ScalarTrack& track, std::size_t columns) {
  track.min.resize(columns, NAN);
  track.max.resize(columns, NAN);
  track.non_finite.resize(columns);
}

}  // namespace

std::optional<Zoom> zoom_for(const Attempts& attempts, StepRange range, std::uint64_t buckets) {
  StepRange recorded{StepRange().to, StepRange().from};
  for (Attempt* attempt : attempts) {
    const StepRange extent = attempt->extent().value_or(recorded);
    recorded = {std::min(recorded.from, extent.from), std::max(recorded.to, extent.to)};
  }
  range = {std::max(range.from, recorded.from), std::min(range.to, recorded.to)};
  return range.from > range.to ? std::nullopt : std::optional(Zoom::of(range, buckets));
}

Reader::Reader(const std::vector<std::filesystem::path>& attempts) {
  for (const std::filesystem::path& file : attempts) {
    attempts_.push_back(
        std::make_unique<Attempt>(file, attempts_.empty() ? 0 : attempts_.back()->last_sequence()));
  }
}

Reader::~Reader() = default;

Attempts Reader::attempts(std::optional<std::int32_t> number) const {
  Attempts chosen;
  for (const auto& attempt : attempts_) {
    if (!number || attempt->number() == *number) chosen.push_back(attempt.get());
  }
  return chosen;
}

const std::optional<Head>& Reader::head() const { return attempts_.back()->head(); }

model::StepSummary Reader::last_step() const { return attempts_.back()->last_step(); }

std::string Reader::rule_state() const {
  Statement row(attempts_.back()->database(), "SELECT data FROM rule_state");
  return row.executeStep() ? std::string(row.blob(0)) : "";
}

std::vector<query::TensorName> Reader::tensor_names() const { return attempts_.back()->tensor_names(); }

std::vector<WholeSteps> Reader::whole_steps(std::uint64_t after) const {
  return attempts_.back()->whole_steps(after);
}

std::vector<query::StepRow> Reader::steps(const query::StepsQuery& query) const {
  std::vector<query::StepRow> rows;
  for (Attempt* attempt : attempts(query.range.attempt)) attempt->add_steps(query, rows);
  return rows;
}

query::Series Reader::series(StepRange range, std::uint64_t buckets) const {
  query::Series series;
  series.width = gather(attempts(range.attempt), range, buckets,
                        [&](const StepBucket& bucket) { series.buckets.push_back(bucket.totals); });
  return series;
}

query::ScalarSeries Reader::scalars(StepRange range, std::uint64_t buckets) const {
  query::ScalarSeries series;
  std::map<std::string, query::ScalarTrack> tracks;
  series.width = gather(attempts(range.attempt), range, buckets, [&](const StepBucket& bucket) {
    if (bucket.scalars.empty()) return;
    series.columns.push_back({bucket.totals.first_step, bucket.totals.last_step, bucket.totals.steps});
    for (const ScalarExtent& scalar : bucket.scalars) {
      query::ScalarTrack& track = tracks[scalar.name];
      pad(track, series.columns.size());
      track.min.back() = scalar.finite ? scalar.finite->min : NAN;
      track.max.back() = scalar.finite ? scalar.finite->max : NAN;
      track.non_finite.back() = scalar.non_finite ? 1 : 0;
    }
  });
  for (auto& [name, track] : tracks) {
    track.name = name;
    pad(track, series.columns.size());
    series.scalars.push_back(std::move(track));
  }
  return series;
}

query::StepTensors Reader::tensors(const query::TensorsQuery& query) const {
  const Attempts chosen = attempts(query.attempt);
  for (Attempt* attempt : std::views::reverse(chosen)) {
    if (query::StepTensors answer = attempt->tensors(query); answer.step) return answer;
  }
  return {};
}

query::Grid Reader::grid(const query::GridQuery& query) const {
  return read_grid(attempts(query.range.attempt), query);
}

query::Distribution Reader::distribution(const query::DistributionQuery& query) const {
  return read_distribution(attempts(query.range.attempt), query);
}

std::vector<model::Alert> Reader::alerts(std::uint64_t skip) const {
  std::vector<model::Alert> alerts;
  for (Attempt* attempt : attempts()) attempt->add_alerts(skip, alerts);
  return alerts;
}

std::vector<model::ScaleDecision> Reader::decisions(std::uint64_t skip) const {
  std::vector<model::ScaleDecision> decisions;
  for (Attempt* attempt : attempts()) attempt->add_decisions(skip, decisions);
  return decisions;
}

void Reader::for_each_step(const RecordsQuery& query, const StepVisitor& visit) const {
  const Unlocked unlocked(attempts());
  for (Attempt* attempt : attempts(query.range.attempt)) {
    if (!attempt->for_each_step(query, visit)) return;
  }
}

}  // namespace monitor::history
