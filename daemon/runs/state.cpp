#include "daemon/runs/state.hpp"

#include <algorithm>

#include "libmonitor/os/machine.hpp"

namespace monitor::daemon {
namespace {

using query::RunState;

constexpr double kShortestStallNs = 60e9;
constexpr double kStallInSteps = 10;
constexpr double kMissedHeartbeats = 10;  // leaves room for clocks that disagree

double elapsed_ns(std::int64_t from, std::int64_t to) {
  return static_cast<double>(to) - static_cast<double>(from);
}

bool is_alive(const history::Head& head, std::int64_t now_ns) {
  if (const auto is_alive = is_alive_here(head)) return *is_alive;
  return elapsed_ns(head.heartbeat_ns, now_ns) < kMissedHeartbeats * static_cast<double>(kHeartbeat.count());
}

}  // namespace

std::optional<bool> is_alive_here(const history::Head& head) {
  if (!head.process_birth || head.run.host != os::host_name() || !os::was_born_here(*head.process_birth)) {
    return std::nullopt;
  }
  return head.process_birth == os::process_birth(head.run.pid);
}

RunState state_of(const history::Head& head, bool is_connected, std::int64_t now_ns) {
  const query::RunRow& run = head.run;
  if (run.state != RunState::running) return run.state;
  if (!is_connected && !is_alive(head, now_ns)) return RunState::died;
  const double step_ns =
      run.steps > 0 ? elapsed_ns(run.started_ns, run.updated_ns) / static_cast<double>(run.steps) : 0;
  const double patience_ns = std::max(kShortestStallNs, kStallInSteps * step_ns);
  return elapsed_ns(run.updated_ns, now_ns) > patience_ns ? RunState::stalled : RunState::running;
}

}  // namespace monitor::daemon
