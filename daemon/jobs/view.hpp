// A launch's ranks as one run: it follows their files, and records and judges the merged steps in a file of
// its own, so that every query and rule works on a job as it does on one process.
//
// A node's view has the ranks that are connected to this daemon, and they hear of its alerts. A reader of a
// job that spans nodes gets a view of the whole.
#pragma once

#include <mutex>
#include <set>

#include "daemon/jobs/checkpoint.hpp"
#include "daemon/jobs/outage.hpp"
#include "daemon/jobs/sources.hpp"
#include "daemon/runs/recorder.hpp"

namespace monitor::daemon {

// Safe to use from any thread.
class JobView {
 public:
  // Alerts for one connected rank. Each alert is `own` to one of them, and an echo to the others.
  struct Mail {
    std::vector<model::Alert> own;
    std::vector<model::Alert> echoes;
    std::optional<model::Alert> trouble;  // the merge is failing, or works again
  };

  // `rank` is any of the launch's.
  JobView(Runs& runs, std::filesystem::path folder, Checkpoint checkpoint, query::RunRow rank);

  // Whether this rank belongs to a node's view, or this launch can be read here.
  [[nodiscard]] bool admits(const query::RunRow& rank) const;
  [[nodiscard]] bool shows(const Launch& launch) const;
  [[nodiscard]] bool names(const std::string& id) const;

  void attach(const query::RunRow& rank, const Config& config);
  // After each commit of the rank's file. One that has ended is detached.
  Mail report(const query::RunRow& rank, Silence silence);
  void detach(std::int32_t rank);

  // Merges what there is, or as much as it can by the deadline, and gives the file. Throws if that is not
  // all.
  std::filesystem::path catch_up(const Launch& launch, os::Clock::time_point deadline);

 private:
  struct Listener {
    Silence silence;
    Mail mail;
  };
  using AlertKey = std::tuple<std::int64_t, std::string, model::Severity, std::optional<std::int32_t>>;

  void update(const Member& member);
  bool pump(os::Clock::time_point deadline);
  void prepare();
  void start_over();
  void select();
  void read(bool with_steps);
  void take(Track& track, Batch batch);
  void conclude();
  void judge_silence();
  void publish();
  [[nodiscard]] Batch read_opening() const;
  Recorder& recorder();

  Runs& runs_;
  const std::filesystem::path folder_;
  const query::RunRow sample_;
  const bool is_node_;
  mutable std::mutex mutex_;  // guards what follows
  Checkpoint checkpoint_;
  Aligner aligner_;
  std::optional<Config> config_;
  std::unique_ptr<Recorder> recorder_;  // opened when there is something to record
  bool is_prepared_ = false;
  bool is_saved_ = false;
  std::set<AlertKey> recorded_;
  std::set<AlertKey> stored_by_ranks_;
  std::vector<model::Alert> imports_;           // from the ranks' files, for steps that are not merged yet
  std::vector<query::StepRange> selected_{{}};  // the steps to merge with their tensors
  std::uint64_t selected_until_ = 0;            // a sequence number of the lowest rank
  std::map<std::int32_t, Listener> listeners_;
  MergeOutage outage_;
  os::Clock::time_point last_attach_;
  os::Clock::time_point next_pump_;
  os::Clock::duration merging_time_{};
  os::Clock::time_point next_start_;
};

}  // namespace monitor::daemon
