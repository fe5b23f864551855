#include "libmonitor/client/watchdog.hpp"

#include "libmonitor/os/machine.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::client {
namespace {

constexpr auto kTick = std::chrono::milliseconds(10);
constexpr int kTicksUntilSleep = 200;

}  // namespace

Watchdog::Watchdog(protocol::HandOff& hand_off)
    : hand_off_(hand_off), thread_(os::quiet_thread("monitor-watch", [this] { keep_watch(); })) {}

Watchdog::~Watchdog() {
  stopping_ = true;
  bell_.ring();
  thread_.join();
}

void Watchdog::watch(std::uint64_t ticket, os::Clock::duration allowance) {
  // Steps that are still queued keep the allowance of the largest among them.
  allowance_ = hand_off_.is_open(last_ticket_) ? std::max(allowance, allowance_.load()) : allowance;
  last_ticket_ = ticket;
  if (asleep_) bell_.ring();
}

void Watchdog::reset() {
  missed_ = false;
  worker_ = 0;
}

// A daemon in another pid namespace names a process that we cannot see.
void Watchdog::set_worker(std::int64_t pid) {
  worker_ = os::condition_of(pid) != os::Condition::gone ? pid : 0;
}

bool Watchdog::is_worker_halted() const {
  const std::int64_t pid = worker_;
  return pid != 0 && os::condition_of(pid) != os::Condition::running;
}

void Watchdog::keep_watch() {
  std::uint64_t seen_ticket = 0;
  std::uint64_t seen_ready = 0;
  int idle_ticks = kTicksUntilSleep;
  os::Clock::duration waited{};
  while (!stopping_) {
    // It keeps ticking for as long as steps keep coming, so that a step need not wake it.
    const std::uint64_t ticket = last_ticket_;
    const bool is_idle = std::exchange(seen_ticket, ticket) == ticket && !hand_off_.is_open(ticket);
    idle_ticks = is_idle ? idle_ticks + 1 : 0;
    asleep_ = idle_ticks >= kTicksUntilSleep;
    const bool sleeps = asleep_ && last_ticket_ == ticket;
    protocol::wait_readable({bell_.get()}, sleeps ? std::chrono::nanoseconds(std::chrono::hours(1)) : kTick);
    bell_.clear();

    // Counting ticks, not time, does not blame the worker for a pause of the whole machine or job.
    const std::uint64_t ready = protocol::load(hand_off_.ready);
    const bool still_waiting = std::exchange(seen_ready, ready) == ready && hand_off_.is_open(ready);
    waited = still_waiting ? waited + kTick : os::Clock::duration{};
    if (still_waiting && (waited >= allowance_.load() || (waited >= kLookAfter && is_worker_halted())))
      missed_ = true;
    if (missed_) hand_off_.revoke_up_to(last_ticket_, model::Placement::daemon_late);
  }
}

}  // namespace monitor::client
