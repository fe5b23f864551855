// Ends the runs whose trainers died with no daemon connected, so that they get their alerts as well.
//
// Each open run has a note in the runtime folder, which names its config. That folder is this machine's, so
// no daemon writes the file of another host's run.
#pragma once

#include <set>

#include "daemon/runs/runs.hpp"

namespace monitor::daemon {

class Orphans : public RunSinks {
 public:
  // Passes each run on to `sinks`, which store it in `runs`.
  Orphans(RunSinks& sinks, Runs& runs, std::filesystem::path runtime);
  ~Orphans() override;  // looks once more, since a scheduler signals the daemon together with its trainers
  Orphans(const Orphans&) = delete;
  Orphans& operator=(const Orphans&) = delete;

  std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) override;
  void start_looking();

 private:
  void look(bool is_patient);
  bool is_connected(const std::string& id);
  bool settle(const std::filesystem::path& note, bool is_patient);

  RunSinks& sinks_;
  Runs& runs_;
  const std::filesystem::path runtime_;
  std::set<std::string> seen_dead_;
  std::set<std::string> left_alone_;  // their ending failed, and is for the next daemon to try
  std::mutex mutex_;                  // keeps a note from being removed as its run connects again
  std::jthread thread_;
};

}  // namespace monitor::daemon
