// Alerts that wait for their receivers. Each receiver with work has a thread, so none delays another.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "daemon/notify/spool.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/paths.hpp"
#include "libmonitor/os/thread_group.hpp"

namespace monitor::daemon::notify {

class Outbox {
 public:
  // Tells a notice's trainer that its delivery is failing. Called on the receiver's thread.
  using Complain = std::function<void(const std::string&)>;

  struct Counts {
    std::uint64_t waiting = 0;
    std::uint64_t delivered = 0;
    std::uint64_t lost = 0;
  };

  // Throws when the config is bad.
  using ReceiversIn = std::function<std::vector<Receiver>(const std::string& config)>;

  explicit Outbox(os::Paths paths) : paths_(std::move(paths)) {}
  ~Outbox();  // gives what still waits a last few seconds, and leaves the rest to the next daemon
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  // Never waits for a receiver.
  void add(const Receiver& receiver, const Notice& notice, const Complain& complain);
  [[nodiscard]] Counts counts();

  // Takes on what earlier daemons have left, for the receivers that their configs still name.
  void take_over(const ReceiversIn& receivers_in);

 private:
  struct Letter {
    Notice notice;
    Complain complain;
    os::Clock::time_point expires;
    std::filesystem::path file;
  };

  struct Told {
    std::string gist;
    std::string run_id;
    std::int32_t rank = 0;
  };

  struct Queue {
    bool is_repeat(const Notice& notice);

    Receiver receiver;
    std::deque<Letter> letters;
    std::deque<Told> recent;    // what the latest notices said
    std::size_t in_flight = 0;  // the first letters
    bool has_thread = false;
    std::string last_cause;
  };

  void queue_up(const Receiver& receiver, Letter letter);
  void drain(Queue& queue);
  std::optional<Setback> attempt(Queue& queue, std::unique_lock<std::mutex>& lock);
  void give_up(Queue& queue, std::size_t place, const std::string& cause);

  const os::Paths paths_;
  std::atomic<os::Clock::time_point> last_call_ = os::Clock::time_point::max();
  std::mutex mutex_;  // guards what follows, and is never held during an attempt
  std::condition_variable wake_;
  bool stopping_ = false;
  std::list<Queue> queues_;
  Counts counts_;
  os::ThreadGroup threads_;  // last, so that they end first
};

}  // namespace monitor::daemon::notify
