// Alerts that the link's thread has received and the trainer's thread has yet to take.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "libmonitor/model/events.hpp"

namespace monitor::client {

class Inbox {
 public:
  // When it is full, the oldest of the mildest makes room.
  void add(model::Alert alert) {
    const std::scoped_lock lock(mutex_);
    alerts_.push_back(std::move(alert));
    if (alerts_.size() > kMost) alerts_.erase(std::ranges::min_element(alerts_, {}, &model::Alert::severity));
    has_any_ = true;
  }

  // One load when there is none, since every step asks.
  std::optional<model::Alert> take() {
    if (!has_any_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    model::Alert first = std::move(alerts_.front());
    alerts_.pop_front();
    has_any_ = !alerts_.empty();
    return first;
  }

 private:
  static constexpr std::size_t kMost = 256;

  std::atomic<bool> has_any_ = false;
  std::mutex mutex_;
  std::deque<model::Alert> alerts_;
};

}  // namespace monitor::client
