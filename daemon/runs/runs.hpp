// Every run of one history folder: those connected to this daemon, and those that any daemon left there.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>

#include "daemon/ingest/sink.hpp"
#include "daemon/runs/clock.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::daemon {

class NoSuchRun : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class RunIsLive : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Safe to use from any thread. It must outlive its sinks. A `run` is an id, or the newest run of a name.
class Runs : public RunSinks {
 public:
  // Creates the folder. `default_config` may be empty; throws BadConfig when it is bad.
  Runs(const std::filesystem::path& history, const std::filesystem::path& default_config,
       Clock clock = os::wall_time_ns);

  // Also throws when another sink of this run is still open.
  std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) override;

  [[nodiscard]] std::vector<query::RunRow> list();  // oldest first
  [[nodiscard]] query::RunRow find(const std::string& run);
  [[nodiscard]] std::filesystem::path file_of(const std::string& run);
  [[nodiscard]] std::vector<query::ConnectionRow> connections();
  query::RunRow remove(const std::string& run);

 private:
  class Connection;
  struct EndedRun {
    std::filesystem::file_time_type written;
    query::RunRow row;
  };

  void create_folder() const;
  [[nodiscard]] std::filesystem::path path_for(const std::string& id) const;
  std::optional<query::RunRow> describe(const std::string& id);

  std::filesystem::path folder_;
  std::filesystem::path default_config_;
  Clock clock_;
  std::mutex mutex_;  // guards what follows
  std::condition_variable disconnected_;
  std::map<std::string, query::ConnectionRow> connected_;
  std::map<std::string, EndedRun> ended_;  // spares list() from opening every old file
};

}  // namespace monitor::daemon
