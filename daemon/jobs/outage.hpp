// When to say that a job's steps are stored, but cannot be merged and so are not judged.
//
// A full disk fails the merge and the ranks' own files alike, in either order, and a rank whose file fails is
// told of that. So that one cause gives one message, this speaks only once the ranks have gone on storing.
#pragma once

#include <spdlog/spdlog.h>

#include "daemon/ingest/sink.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::daemon {

class MergeOutage {
 public:
  // These two follow each attempt to merge. `is_last` says that no other will come.
  std::optional<model::Alert> failed(const query::RunRow& rank, const std::string& cause, bool is_last) {
    if (std::exchange(cause_, cause) != cause)
      spdlog::error("cannot merge the ranks of {}: {}", rank.id, cause);
    const auto now = os::Clock::now();
    if (!onset_) onset_ = {now, rank.steps};
    const bool is_lasting = now - onset_->time >= kPatience && rank.steps > onset_->steps;
    if (!(is_lasting || is_last) || std::exchange(is_told_, true)) return std::nullopt;
    return news(rank, model::Severity::critical, cause + "; the ranks' steps are stored, but not judged");
  }

  std::optional<model::Alert> merged(const query::RunRow& rank) {
    if (!std::exchange(*this, {}).is_told_) return std::nullopt;
    return news(rank, model::Severity::info, "the ranks' steps are judged again");
  }

  // A rank connects, perhaps because its file had failed.
  void wait_anew() { onset_.reset(); }

 private:
  static constexpr std::chrono::seconds kPatience{2};

  struct Onset {
    os::Clock::time_point time;
    std::uint64_t steps;
  };

  static model::Alert news(const query::RunRow& rank, model::Severity severity, std::string message) {
    return {.step = rank.last_step.value_or(0),
            .rule = std::string(kHistoryRule),
            .severity = severity,
            .message = std::move(message)};
  }

  std::string cause_;
  std::optional<Onset> onset_;
  bool is_told_ = false;
};

}  // namespace monitor::daemon
