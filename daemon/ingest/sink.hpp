// What the ingest side needs from the rest of the daemon.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "daemon/notify/settings.hpp"
#include "libmonitor/model/record.hpp"

namespace monitor::daemon {

// What alerts about the history itself have for a rule. They are not stored, and no callback gets them.
inline constexpr std::string_view kHistoryRule = "history";

// Takes the steps of one connected run, from one thread. Destroying it without end() leaves the run open,
// as when the daemon stops while the trainer goes on. Any call throws when the history cannot be written.
class RunSink {
 public:
  virtual ~RunSink() = default;

  [[nodiscard]] virtual model::PlacementPolicy placement_policy() const = 0;

  // The last sequence number that is safely in the history, also from before a restart; 0 for none.
  [[nodiscard]] virtual std::uint64_t stored_sequence() const = 0;

  // Sequence numbers rise. Those left out were lost to a full ring, and are a gap.
  virtual void append(model::StepRecord record) = 0;

  // Makes everything appended durable and visible to readers. Called 10 to 25 times a second, also when
  // nothing was appended. Returns one line for the trainer's terminal for each new warning or worse.
  virtual std::vector<std::string> commit() = 0;

  // Every alert raised since the last call, those of end() included, and who is to hear of them.
  virtual std::vector<model::Alert> take_alerts() = 0;
  [[nodiscard]] virtual const notify::Settings& notify_settings() const = 0;

  // The alerts of this rank's job that another rank passes to the receivers. Only the trainer hears of them.
  virtual std::vector<model::Alert> take_echoes() { return {}; }

  // The new alerts of kHistoryRule, for the receivers.
  virtual std::vector<model::Alert> take_troubles() { return {}; }

  // Commits and ends the run.
  virtual void end(const model::RunEnd& how) = 0;
};

// Its text names the file, the line and the cause.
class BadConfig : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class RunSinks {
 public:
  virtual ~RunSinks() = default;

  // Starts a run, or continues the one with this id. An empty `config` means the daemon's own. Throws
  // BadConfig before it has stored anything. Called from any thread.
  virtual std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) = 0;
};

}  // namespace monitor::daemon
