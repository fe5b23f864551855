// Reads one file: one attempt of a run. Reader, which puts the attempts together, explains the queries.
#pragma once

#include "daemon/history/buckets.hpp"
#include "daemon/history/database.hpp"
#include "daemon/history/reader.hpp"

namespace monitor::history {

// Sequence numbers go in and out as the whole run's, which count on from the attempts before.
class Attempt {
 public:
  Attempt(const std::filesystem::path& file, std::uint64_t sequences_before);

  [[nodiscard]] const std::optional<Head>& head() const { return head_; }
  [[nodiscard]] std::int32_t number() const { return head_ ? head_->run.attempt : 0; }
  [[nodiscard]] std::uint64_t last_sequence() const;
  Database& database() { return database_; }

  model::StepSummary last_step();
  std::optional<query::StepRange> extent();       // empty with no steps
  std::vector<query::TensorName> tensor_names();  // by key
  std::vector<WholeSteps> whole_steps(std::uint64_t after);
  query::StepTensors tensors(const query::TensorsQuery& query);

  void add_steps(const query::StepsQuery& query, std::vector<query::StepRow>& rows);

  // Adds at least every bucket of the range.
  void add_buckets(const Zoom& zoom, Buckets& buckets);

  // These take the rows that they have skipped off `skip`.
  void add_alerts(std::uint64_t& skip, std::vector<model::Alert>& alerts);
  void add_decisions(std::uint64_t& skip, std::vector<model::ScaleDecision>& decisions);

  // Returns false once `visit` has. No statement is open during a visit.
  bool for_each_step(const RecordsQuery& query, const StepVisitor& visit);

 private:
  Database database_;
  std::uint64_t sequences_before_;
  std::optional<Head> head_;
};

using Attempts = std::vector<Attempt*>;

// The buckets for that part of the range in which these attempts have steps; empty when there is none.
std::optional<Zoom> zoom_for(const Attempts& attempts, query::StepRange range, std::uint64_t buckets);

// These two read the tree of digests.
query::Grid read_grid(const Attempts& attempts, const query::GridQuery& query);
query::Distribution read_distribution(const Attempts& attempts, const query::DistributionQuery& query);

}  // namespace monitor::history
