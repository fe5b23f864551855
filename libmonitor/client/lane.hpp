// The client's end of its connection to a scan worker.
//
//   closed -> starting -> attached -> leaving -> closed
//
// Any trouble ends the lane, and the next one is asked for only after the worker has closed its end. So at
// most one worker ever writes to the run's memory, and a stopped one gets no work until it answers again.
#pragma once

#include <string>
#include <unordered_set>

#include "libmonitor/client/allocations.hpp"
#include "libmonitor/client/backoff.hpp"
#include "libmonitor/client/link.hpp"
#include "libmonitor/client/sweeper.hpp"
#include "libmonitor/client/watchdog.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::client {

class Lane {
 public:
  Lane(Link& link, protocol::Shared& shared) : link_(link), shared_(shared), watchdog_(shared.hand_off) {}
  ~Lane() { leave(model::Placement::daemon_away); }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  [[nodiscard]] bool attached() const { return state_ == State::attached; }

  // Returns Placement::daemon when the device's worker can take a step, or else why not. Only the run's first
  // attempt waits for the worker.
  model::Placement attach(const std::string& device, os::Clock::duration first_wait);

  // Offers a step and returns its ticket. The caller marks it ready, and the watchdog sees to it that `done`
  // follows. The allocations must be exported, and their address space must live until the lane is left.
  std::uint64_t offer(const Allocations& allocations, os::Clock::duration allowance);

  // For a step whose device is the host: marks it ready and waits until it is decided.
  void hand_over(std::uint64_t ticket);

  // Has the worker unmap these generations, and waits for that if asked to.
  void release(const std::vector<std::uint64_t>& generations, bool wait);

  // Takes back the open offers and sends the worker away.
  void leave(model::Placement because);
  void leave_and_wait(model::Placement because);  // until it has unmapped everything, or is late

  // The same from any thread, for want of room. The lane itself learns of it from the worker's hanging up.
  void evict();

 private:
  enum class State : std::uint8_t { closed, starting, attached, leaving };

  void await_worker(os::Clock::time_point deadline);
  void introduce(const Export& exported, const AddressSpace& space);
  void replace_socket(protocol::Socket socket);
  void read_messages();
  void send(const protocol::Message& message, std::initializer_list<int> descriptors = {});
  template <typename Condition>
  bool await(os::Clock::time_point deadline, Condition condition);

  Link& link_;
  protocol::Shared& shared_;
  Watchdog watchdog_;
  protocol::Socket socket_;
  std::mutex socket_mutex_;  // keeps evict() from a socket that is being replaced
  State state_ = State::closed;
  model::Placement why_not_ = model::Placement::daemon_away;
  Backoff backoff_;
  bool has_asked_ = false;
  std::string last_complaint_;

  std::uint64_t ticket_ = 0;
  os::Clock::time_point last_step_ = os::Clock::now();
  std::uint64_t plan_version_ = 0;
  protocol::Span plan_;
  std::unordered_set<std::uint64_t> introduced_;  // the generations that the worker may have mapped
  std::optional<Sweeper> sweeper_;                // only while attached
  std::uint64_t last_released_ = 0;
};

}  // namespace monitor::client
