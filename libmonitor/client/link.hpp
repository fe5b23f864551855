// A run's connection to the daemon. A thread of its own starts the daemon, greets it, and does both again
// whenever it goes away, so that the trainer's thread never waits on a socket.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "libmonitor/client/inbox.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/paths.hpp"
#include "libmonitor/os/thread.hpp"
#include "libmonitor/protocol/shared_memory.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::client {

class Link {
 public:
  // `memory` must outlive the link.
  Link(os::Paths paths, const protocol::Hello& hello, const protocol::SharedMemory& memory);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  // Waits for the outcome of the first greeting, but not for a daemon that is stopped. Throws when the daemon
  // refuses the config.
  void await_greeting(os::Clock::time_point deadline);
  [[nodiscard]] bool is_daemon_stopped() const;

  [[nodiscard]] model::PlacementPolicy policy() const { return policy_; }

  std::optional<model::Alert> take_alert() { return inbox_.take(); }

  // A socket whose other end is on its way to the device's worker. Empty when the daemon is away.
  protocol::Socket request_lane(const std::string& device);

  // Asks the daemon to store the rest and end the run. Returns why that did not happen, if it did not.
  std::optional<std::string> close(os::Clock::time_point deadline);

 private:
  struct Outage {
    std::string cause;            // as the trainer was told it
    std::uint64_t ends_with = 0;  // the sequence number that must be stored
  };

  void keep_connected();
  void note_failure(const std::string& cause);
  void note_progress(bool is_closed);
  void converse();
  bool handle(const protocol::Message& message);  // false ends the conversation

  const os::Paths paths_;
  const protocol::SharedMemory& memory_;
  const os::Bell bell_;
  Inbox inbox_;
  std::string release_;  // of the last daemon; the thread's own
  std::atomic<model::PlacementPolicy> policy_ = model::PlacementPolicy::automatic;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;  // never held across anything that can block
  std::condition_variable changed_;
  protocol::Hello hello_;
  protocol::Socket socket_;  // only the thread changes it
  bool welcomed_ = false;
  bool same_release_ = false;
  bool closed_ = false;
  int failures_ = 0;
  std::string last_failure_;
  std::optional<Outage> outage_;  // only the thread changes it
  std::optional<std::string> bad_config_;

  std::thread thread_;
};

}  // namespace monitor::client
