// The readers' way to a daemon.
#pragma once

#include <filesystem>
#include <map>
#include <stdexcept>

#include "libmonitor/os/paths.hpp"
#include "libmonitor/query/explanation.hpp"
#include "libmonitor/query/ranks.hpp"
#include "libmonitor/query/replay.hpp"
#include "libmonitor/query/rows.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::query {

// No daemon answers, and none could be started.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The daemon answered with an error, such as an unknown run or a bad config.
class Refused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Every call blocks and makes its own connection, so threads may share a client and it outlives a daemon's
// restart. A `run` is an id, or a name, meaning the newest run of that name.
class Client {
 public:
  // Without a socket it uses the daemon of os::Paths::resolve(), and every call but stop() starts that daemon
  // when none is running.
  explicit Client(const std::filesystem::path& socket = {});

  // With several sockets, the runs of all their daemons are shown and the ranks of a job are merged, by the
  // daemon of os::Paths::resolve(). One that does not answer is left out. Calls about no run go to the first.
  explicit Client(const std::vector<std::string>& sockets);

  [[nodiscard]] const std::filesystem::path& socket() const { return socket_; }

  [[nodiscard]] Status status() const;
  [[nodiscard]] std::vector<RunRow> runs() const;  // oldest first
  [[nodiscard]] RunRow run(const std::string& run) const;
  [[nodiscard]] std::vector<StepRow> steps(const std::string& run, const StepsQuery& query = {}) const;

  // At most `buckets` of them, which is from 2 to kMaxBuckets.
  [[nodiscard]] Series series(const std::string& run, StepRange range, std::uint64_t buckets) const;
  [[nodiscard]] StepTensors tensors(const std::string& run, const TensorsQuery& query = {}) const;

  // Over time, in the buckets that series() gives for the same range and number.
  [[nodiscard]] ScalarSeries scalars(const std::string& run, StepRange range, std::uint64_t buckets) const;
  [[nodiscard]] Grid grid(const std::string& run, const GridQuery& query = {}) const;
  [[nodiscard]] Distribution distribution(const std::string& run, const DistributionQuery& query) const;

  [[nodiscard]] RankSeries ranks(const std::string& run, StepRange range, std::uint64_t buckets) const;

  // These lists only grow at their end, so a reader can `skip` the rows that it has.
  [[nodiscard]] std::vector<ScaleDecision> scale(const std::string& run, std::uint64_t skip = 0) const;
  [[nodiscard]] std::vector<Alert> alerts(const std::string& run, std::uint64_t skip = 0) const;

  // The story of a step, or by default of the run.
  [[nodiscard]] Explanation explain(const std::string& run, std::optional<std::int64_t> step = {},
                                    std::optional<std::int32_t> attempt = {}) const;

  // The rules that a run with this config would have. The daemon reads the file.
  [[nodiscard]] std::vector<Rule> check_config(const std::filesystem::path& file) const;

  // Those in force, or last in force. model::watches() tells which concern a tensor.
  [[nodiscard]] std::vector<Rule> rules(const std::string& run) const;

  // What this config would have said; without one, the run's own.
  [[nodiscard]] Replay replay(const std::string& run, const std::filesystem::path& config = {}) const;

  // Deletes a run that has ended, and returns what it was.
  [[nodiscard]] RunRow remove(const std::string& run) const;

  // Returns the daemon's last status once it has exited, or nothing when none was running.
  [[nodiscard]] std::optional<Status> stop() const;

  // For a daemon that asks another: the body of any route's answer.
  using Parameters = std::multimap<std::string, std::string>;
  [[nodiscard]] std::string fetch(const char* method, const char* route, Parameters parameters) const;

 private:
  // The answer's body, or nothing when no daemon listens.
  [[nodiscard]] std::optional<std::string> send(const char* method, const char* route,
                                                const Parameters& parameters) const;
  template <class Answer>
  Answer ask(const char* route, const Parameters& parameters = {}, const char* method = "GET") const;

  std::optional<os::Paths> paths_;  // of the daemon that this client may start
  std::filesystem::path socket_;
  std::vector<std::string> peers_;  // none, or several
};

}  // namespace monitor::query
