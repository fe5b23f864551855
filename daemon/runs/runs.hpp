// Every run of one history folder: those connected to this daemon, and those that any daemon left there.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "daemon/ingest/sink.hpp"
#include "daemon/runs/attempts.hpp"
#include "daemon/runs/clock.hpp"
#include "libmonitor/query/ranks.hpp"

namespace monitor::daemon {

class Recorder;

class NoSuchRun : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class RunIsLive : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Safe to use from any thread. It must outlive its sinks. A `run` is the id of any of its attempts, or a
// name, for the run of that name that was started or resumed last.
class Runs : public RunSinks {
 public:
  // Creates the folder. `default_config` may be empty; throws BadConfig when it is bad.
  Runs(const std::filesystem::path& history, const std::filesystem::path& default_config,
       Clock clock = os::wall_time_ns);

  // Also throws when another sink of this run is still open.
  std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) override;
  std::unique_ptr<Recorder> record(const model::RunInfo& run, const std::filesystem::path& config);

  [[nodiscard]] std::vector<query::RunRow> list();  // by the start of their last attempts
  [[nodiscard]] query::RunRow find(const std::string& run);
  [[nodiscard]] std::vector<query::ConnectionRow> connections();
  [[nodiscard]] os::Clock::time_point last_connected();  // now, while any run is
  query::RunRow remove(const std::string& run);

  // File by file, for those who put a job's ranks together.
  [[nodiscard]] std::vector<query::FileRow> files();
  [[nodiscard]] std::filesystem::path file_of(const std::string& id) const;
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  class Connection;
  // What one file says.
  struct Described {
    query::RunRow row;
    std::string run_id;                 // its own, or that of the run that it resumes
    std::optional<bool> is_alive_here;  // its process; empty when it is elsewhere
  };
  struct EndedFile {
    std::filesystem::file_time_type written;
    Described described;
  };

  void create_folder() const;
  [[nodiscard]] std::filesystem::path path_for(const std::string& id) const;
  [[nodiscard]] std::vector<std::string> ids() const;
  std::optional<Described> describe(const std::string& id);
  std::optional<std::string> run_id_of(const std::string& id);
  std::vector<query::RunRow> rows_of(const std::vector<std::string>& files);
  std::optional<Resumed> resume(const model::RunInfo& process, std::uint64_t budget_bytes,
                                const model::StepRecord& first);
  void shrink_attempts(const query::RunRow& run, std::uint64_t budget_bytes);

  std::filesystem::path folder_;
  std::filesystem::path default_config_;
  Clock clock_;
  std::mutex mutex_;  // guards what follows
  std::condition_variable disconnected_;
  std::map<std::string, query::ConnectionRow> connected_;
  std::set<std::string> posthumous_;  // of those, the ones that were opened only to store their end
  os::Clock::time_point last_connected_ = os::Clock::now();
  // These spare a query from opening every file. What a file resumes is settled with its first step.
  std::map<std::string, EndedFile> ended_;
  std::map<std::string, std::string> run_ids_;
  std::jthread shrinker_;  // holds the one before it, and waits for that
};

}  // namespace monitor::daemon
