// Runs as their users know them, with the ranks of a job merged into one. A run of one process passes
// through.
#pragma once

#include <list>

#include "daemon/jobs/launches.hpp"
#include "daemon/runs/runs.hpp"

namespace monitor::daemon {

class JobView;
struct Config;

// The sockets of the daemons whose runs a reader wants in place of this one's.
using Peers = std::vector<std::string>;

// Safe to use from any thread. It must outlive its sinks. A `run` is the id of any rank of any attempt, or a
// name. RUN@RANK is what that rank alone has recorded.
class Jobs : public RunSinks {
 public:
  struct Opened {
    query::RunRow row;
    std::vector<std::filesystem::path> files;  // for a history::Reader
  };

  explicit Jobs(Runs& runs) : runs_(runs) {}

  std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) override;

  [[nodiscard]] Runs& runs() const { return runs_; }
  [[nodiscard]] std::vector<query::RunRow> list(const Peers& peers);

  // The peer that can answer for the run by itself, if there is one, and what to call the run there.
  [[nodiscard]] std::optional<std::pair<std::string, std::string>> home_of(const std::string& run,
                                                                           const Peers& peers);

  // Merges what is new first.
  [[nodiscard]] Opened read(const std::string& run, const Peers& peers);
  [[nodiscard]] query::RankSeries ranks(const std::string& run, const Peers& peers, query::StepRange range,
                                        std::uint64_t buckets);
  // For a step that a job's merged file has without its tensors. Empty unless its ranks still have them.
  [[nodiscard]] std::optional<query::StepTensors> tensors(const std::string& run, const Peers& peers,
                                                          const query::StepTensors& known,
                                                          const query::TensorsQuery& query);
  query::RunRow remove(const std::string& run, const Peers& peers);

 private:
  struct Found {
    Job job;
    std::string suffix;  // "@RANK" when it is only that rank's part
  };

  Found find(const std::string& run, const Peers& peers);
  std::optional<Opened> read_alone(const std::string& run);
  std::shared_ptr<JobView> view_of(const query::RunRow& rank, const Config& config);
  std::shared_ptr<JobView> view_of(const Launch& launch);
  std::shared_ptr<JobView> keep(std::shared_ptr<JobView> view);
  [[nodiscard]] std::filesystem::path folder() const { return runs_.folder() / "merged"; }

  Runs& runs_;
  std::mutex mutex_;
  std::list<std::shared_ptr<JobView>> views_;  // under mutex_; the latest first
};

}  // namespace monitor::daemon
