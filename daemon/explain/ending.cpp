// How a run ended, or where it stands, apart from its gradients.
#include "daemon/explain/story.hpp"
#include "daemon/rules/wording.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::explain {
namespace {

using model::counted;
using model::StepSummary;
using query::AttemptRow;
using query::RunRow;

constexpr std::size_t kListedAttempts = 3;

std::string ago(std::int64_t then_ns, std::int64_t now_ns) {
  const double seconds = std::max(0.0, (static_cast<double>(now_ns) - static_cast<double>(then_ns)) / 1e9);
  if (seconds < 120) return formatted("{:.0f} s ago", seconds);
  if (seconds < 7200) return formatted("{:.0f} minutes ago", seconds / 60);
  return seconds < 172800 ? formatted("{:.1f} hours ago", seconds / 3600)
                          : formatted("{:.0f} days ago", seconds / 86400);
}

std::string fate_of(const AttemptRow& attempt) {
  if (attempt.ending == query::Ending::finished) return "finished";
  if (attempt.ending == query::Ending::interrupted) return "was interrupted";
  if (attempt.ending == query::Ending::exception) return "raised an exception";
  return attempt.ending ? "vanished" : "went silent";
}

std::string last_step_of(const AttemptRow& attempt, const StepSummary& last) {
  return attempt.steps > 0 ? formatted("after step {}", last.step) : "before its first step";
}

std::string ending_of(const RunRow& run, const AttemptRow& attempt, const StepSummary& last,
                      std::int64_t now_ns) {
  const std::string when = ago(attempt.updated_ns, now_ns);
  const bool is_last = attempt.id == run.attempts.back().id;
  if (attempt.ending || !is_last) {
    std::string text = formatted("The trainer on {} {} {}, {}", attempt.host, fate_of(attempt),
                                 last_step_of(attempt, last), when);
    if (is_last && run.error) return text + ": " + daemon::error_line(*run.error);
    return text + (attempt.ending == query::Ending::vanished
                       ? ", without closing the run: it was killed or crashed, or its machine went down."
                       : ".");
  }
  const std::string latest = attempt.steps > 0
                                 ? formatted("its last step, {}, was stored {}", last.step, when)
                                 : "it has no step yet";
  if (attempt.host != os::host_name()) {
    return formatted(
        "The run was never closed, and {}. Its trainer is on {}, so from here a kill looks the same as "
        "a pause for the first 5 minutes.",
        latest, attempt.host);
  }
  return formatted("The trainer (pid {}) is {}, and {}.", run.pid,
                   attempt.state == query::RunState::stalled ? "alive but stalled" : "running", latest);
}

}  // namespace

Lines run_lines(const RunRow& run, const AttemptRow& attempt, const StepSummary& last, std::int64_t now_ns) {
  Lines lines{ending_of(run, attempt, last, now_ns)};
  if (run.gap_steps > 0)
    lines.push_back(formatted("{} never reached the history, so nothing is known of them.",
                              counted(run.gap_steps, "step")));
  for (const AttemptRow& other :
       std::span(run.attempts).last(std::min(run.attempts.size(), kListedAttempts + 1))) {
    if (other.id == attempt.id) continue;
    lines.push_back(formatted(
        "This is attempt {}. Attempt {} had steps {} to {} on {}, and {}; `--attempt {}` tells its story.",
        attempt.attempt, other.attempt, other.first_step.value_or(0), other.last_step.value_or(0), other.host,
        other.state == query::RunState::running && other.id == run.attempts.back().id ? "is open"
                                                                                      : fate_of(other),
        other.attempt));
  }
  return lines;
}

Lines advice_on_ending(const RunRow& run, const AttemptRow& attempt) {
  if (attempt.ending == query::Ending::exception)
    return {"Start from the exception: `monitorctl show` has its whole text."};
  if (attempt.state == query::RunState::stalled && attempt.host == os::host_name()) {
    return {formatted("See what the trainer waits for: `py-spy dump --pid {}`.", run.pid)};
  }
  if (attempt.ending != query::Ending::vanished) return {};
  return {
      formatted("Look for the cause of its end outside the model: memory that ran out (`dmesg` on {}), a "
                "time limit or preemption{}, or a crash in the trainer's log.",
                attempt.host, run.slurm_job ? formatted(" (`sacct -j {}`)", *run.slurm_job) : "")};
}

}  // namespace monitor::explain
