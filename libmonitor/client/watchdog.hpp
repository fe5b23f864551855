// Takes back steps that the worker has not answered in time.
//
// The trainer's thread may be blocked inside CUDA behind the very wait that this must end, so the watchdog
// makes no CUDA call and takes no lock.
#pragma once

#include <atomic>
#include <thread>

#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/thread.hpp"
#include "libmonitor/protocol/layout.hpp"

namespace monitor::client {

// After this long, whoever waits for the daemon or a worker looks whether a signal has stopped it.
inline constexpr std::chrono::milliseconds kLookAfter{100};

class Watchdog {
 public:
  explicit Watchdog(protocol::HandOff& hand_off);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // The step may take this long from the moment it is marked ready.
  void watch(std::uint64_t ticket, os::Clock::duration allowance);

  // From a miss until the next reset, every watched step is taken back at once.
  [[nodiscard]] bool missed() const { return missed_; }
  void reset();

  // A worker that is stopped or gone is not given the whole allowance, which may be long.
  void set_worker(std::int64_t pid);
  [[nodiscard]] bool is_worker_halted() const;

 private:
  void keep_watch();

  protocol::HandOff& hand_off_;
  const os::Bell bell_;
  std::atomic<std::uint64_t> last_ticket_ = 0;  // our own copy, which no other process can change
  std::atomic<os::Clock::duration> allowance_{};
  std::atomic<std::int64_t> worker_ = 0;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> missed_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace monitor::client
