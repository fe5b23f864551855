// Answers queries from one run's file, whichever daemon wrote it.
#pragma once

#include <filesystem>
#include <memory>

#include "daemon/history/head.hpp"

namespace monitor::history {

class Database;

// Sees the file as it was at one moment, and holds up its writer meanwhile: make one for each query.
// Any call throws when the file is damaged.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Empty while the file is being created, and then nothing else can be asked.
  [[nodiscard]] const std::optional<Head>& head() const { return head_; }

  [[nodiscard]] model::StepSummary last_step() const;  // a default one before the first
  [[nodiscard]] std::vector<query::StepRow> steps(const query::StepsQuery& query) const;
  [[nodiscard]] query::Series series(query::StepRange range, std::uint64_t buckets) const;
  [[nodiscard]] query::StepTensors tensors(const query::TensorsQuery& query) const;
  [[nodiscard]] std::vector<model::Alert> alerts(std::uint64_t skip) const;
  [[nodiscard]] std::vector<model::ScaleDecision> decisions(std::uint64_t skip) const;

 private:
  std::unique_ptr<Database> database_;
  std::optional<Head> head_;
};

}  // namespace monitor::history
