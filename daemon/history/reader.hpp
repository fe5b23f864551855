// Answers queries about a run from the files of its attempts, whichever daemons wrote them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "daemon/history/head.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::history {

class Attempt;

// How much of each step to read. With `totals` no detail is looked for, and every step counts as thinned.
enum class Depth : std::uint8_t { totals, figures, histograms };

struct RecordsQuery {
  query::StepRange range;
  std::uint64_t after = 0;  // a sequence number
  Depth depth = Depth::histograms;
  query::StepRange detailed;  // steps outside it are read to the depth `totals`
};

// A block of detail, as stored.
struct WholeSteps {
  std::int64_t min_step = 0;
  std::int64_t max_step = 0;
  std::uint64_t bytes = 0;
};

// Unless `detail` is whole, the summary's has_detail is false and the record and its schema have no tensors.
struct StoredStep {
  model::StepSummary summary;
  model::StepRecord record;
  query::Detail detail = query::Detail::whole;
  std::int32_t attempt = 0;
};

// Returns whether to go on. It may move from the step.
using StepVisitor = std::function<bool(StoredStep&)>;

// Sees the files as they were at one moment, and holds up their writer meanwhile: make one for each query.
// Any call throws when a file is damaged. Sequence numbers count on through the attempts.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : Reader(std::vector{file}) {}
  explicit Reader(const std::vector<std::filesystem::path>& attempts);  // at least one, oldest first
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Of the last attempt alone. Empty while its file is being created, and then nothing else can be asked.
  [[nodiscard]] const std::optional<Head>& head() const;

  [[nodiscard]] model::StepSummary last_step() const;  // a default one before the first
  [[nodiscard]] std::string rule_state() const;        // of the last attempt; may be empty
  [[nodiscard]] std::vector<query::StepRow> steps(const query::StepsQuery& query) const;
  [[nodiscard]] query::Series series(query::StepRange range, std::uint64_t buckets) const;
  [[nodiscard]] query::ScalarSeries scalars(query::StepRange range, std::uint64_t buckets) const;
  [[nodiscard]] query::StepTensors tensors(const query::TensorsQuery& query) const;
  [[nodiscard]] std::vector<query::TensorName> tensor_names() const;             // of the last attempt
  [[nodiscard]] std::vector<WholeSteps> whole_steps(std::uint64_t after) const;  // likewise
  [[nodiscard]] query::Grid grid(const query::GridQuery& query) const;
  [[nodiscard]] query::Distribution distribution(const query::DistributionQuery& query) const;
  [[nodiscard]] std::vector<model::Alert> alerts(std::uint64_t skip) const;
  [[nodiscard]] std::vector<model::ScaleDecision> decisions(std::uint64_t skip) const;

  // Visits steps in the order they were recorded, up to the last one that the reader saw. It does not hold up
  // the writer, so `visit` may take its time. Afterwards the reader may see a later moment.
  void for_each_step(const RecordsQuery& query, const StepVisitor& visit) const;

 private:
  [[nodiscard]] std::vector<Attempt*> attempts(std::optional<std::int32_t> number = std::nullopt) const;

  std::vector<std::unique_ptr<Attempt>> attempts_;
};

}  // namespace monitor::history
