// Decides whether the card has room for a scan worker, and sends the worker away as soon as it has not.
//
// An allocator that finds the card full does not wait for the worker to leave, so the worker must be gone
// before. A trainer's peaks lie within its steps and between them, which is why a thread looks, and why
// `auto` goes by the least free memory that it has ever seen.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <limits>

#include "libmonitor/client/address_space.hpp"
#include "libmonitor/client/exit_guard.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/thread.hpp"

namespace monitor::client {

class RoomWatch {
 public:
  struct Need {
    bool is_cautious = true;     // under `auto`
    bool has_worker = false;     // whose context is then taken already
    std::size_t held_bytes = 0;  // what its mappings could keep taken after the trainer has freed it
  };

  // `space` must outlive the watch, on whose thread `evict` is called.
  RoomWatch(const AddressSpace& space, std::function<void()> evict)
      : space_(space), evict_(std::move(evict)) {
    look();
    try {
      thread_ = os::quiet_thread("monitor-room", [this] { keep_watch(); });
    } catch (const std::system_error&) {  // room that nobody watches is none
      latest_ = {};
      least_free_bytes_ = 0;
    }
  }

  ~RoomWatch() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    stop_.notify_all();
    if (thread_.joinable()) thread_.join();
  }

  RoomWatch(const RoomWatch&) = delete;
  RoomWatch& operator=(const RoomWatch&) = delete;

  // The need stands until the next call.
  bool has_room(Need need) {
    const std::scoped_lock lock(mutex_);
    need_ = need;
    return is_met();
  }

 private:
  static constexpr std::size_t kContextBytes = std::size_t{768} << 20;
  static constexpr std::size_t kSpareBytes = std::size_t{256} << 20;
  static constexpr std::size_t kCautiousShare =
      8;  // of the card: what a trainer may grow by while a worker exits
  // Closely at first, to see the peak of the steps that come before any worker.
  static constexpr std::chrono::seconds kOpening{2};
  static constexpr std::chrono::milliseconds kOpeningInterval{5};
  static constexpr std::chrono::milliseconds kInterval{50};

  [[nodiscard]] std::size_t margin() const {
    return std::max(kSpareBytes, latest_.total_bytes / kCautiousShare);
  }

  [[nodiscard]] bool is_met() const {
    const std::size_t context = need_.has_worker ? 0 : kContextBytes;
    if (!need_.is_cautious) return latest_.free_bytes >= context + kSpareBytes;
    return least_free_bytes_ >= context + margin() + need_.held_bytes;
  }

  void look() {
    ExitGuard::instance().unless_exiting([&] {
      const Room room = space_.room().value_or(Room());
      const std::scoped_lock lock(mutex_);
      latest_ = room;
      least_free_bytes_ = std::min(least_free_bytes_, room.free_bytes);
    });
  }

  void keep_watch() {
    const auto opening_ends = os::Clock::now() + kOpening;
    std::unique_lock lock(mutex_);
    while (!stop_.wait_for(lock, os::Clock::now() < opening_ends ? kOpeningInterval : kInterval,
                           [&] { return stopping_; })) {
      if (need_.is_cautious && least_free_bytes_ < margin()) continue;  // no figure can change the answer
      lock.unlock();
      look();
      lock.lock();
      if (!is_met()) evict_();
    }
  }

  const AddressSpace& space_;
  const std::function<void()> evict_;
  std::mutex mutex_;  // guards what follows, and is never held across a call of the driver
  std::condition_variable stop_;
  bool stopping_ = false;
  Need need_;
  Room latest_;
  std::size_t least_free_bytes_ = std::numeric_limits<std::size_t>::max();
  std::thread thread_;
};

}  // namespace monitor::client
