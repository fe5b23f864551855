#include "daemon/runs/replay.hpp"

#include <utility>

#include "daemon/ingest/sink.hpp"
#include "daemon/rules/silence.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::daemon {
namespace {

constexpr std::size_t kMostAlerts = 100'000;
// Without a saved state, the latest steps teach the baselines enough.
constexpr std::uint64_t kMostStepsToCatchUp = 5000;

}  // namespace

query::Replay replay(const history::Reader& reader, const query::RunRow& run,
                     const std::vector<model::Rule>& rules) {
  query::Replay result;
  const auto keep = [&](Judge::Alerts alerts, std::int32_t attempt) {
    for (model::Alert& alert : alerts) result.alerts.emplace_back(std::move(alert)).attempt = attempt;
    if (result.alerts.size() > kMostAlerts) {
      throw BadConfig(formatted("these rules raise more than {} alerts: give them a cooldown", kMostAlerts));
    }
  };
  const bool can_stall = !is_interactive(run.command);
  Judge judge(rules);
  std::optional<std::int32_t> attempt;
  std::int64_t time_ns = 0;
  reader.for_each_step({}, [&](const history::StoredStep& stored) {
    const model::StepSummary& step = stored.summary;
    if (std::exchange(attempt, stored.attempt) != stored.attempt) {
      judge = Judge(rules);
    } else if (can_stall && step.gap_before == 0) {
      keep(
          judge.silence({.idle_s = (static_cast<double>(step.time_ns) - static_cast<double>(time_ns)) / 1e9}),
          stored.attempt);
    }
    time_ns = step.time_ns;
    keep(judge.step(stored.record, step), stored.attempt);
    ++result.steps;
    if (stored.detail != query::Detail::whole) ++result.steps_without_detail;
    return true;
  });
  if (run.ending) keep(judge.end({*run.ending, run.error}), attempt.value_or(0));
  return result;
}

void catch_up(Judge& judge, const history::Reader& reader) {
  const std::uint64_t last = reader.last_step().sequence;
  judge.restore(reader.rule_state());
  if (judge.sequence() >= last) return;
  const std::uint64_t after = std::max(judge.sequence(), last - std::min(last, kMostStepsToCatchUp));
  // These steps were stored in one transaction with their alerts.
  reader.for_each_step({.after = after}, [&](const history::StoredStep& stored) {
    judge.step(stored.record, stored.summary);
    return true;
  });
}

}  // namespace monitor::daemon
