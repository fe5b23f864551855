#pragma once

#include <algorithm>

#include "libmonitor/os/clock.hpp"

namespace monitor::client {

// Spaces out attempts that keep failing. One that lasted a while counts as a success.
class Backoff {
 public:
  void attempt() { started_ = os::Clock::now(); }

  void ended(os::Clock::duration least_pause = {}) {
    const auto now = os::Clock::now();
    const bool lasted = now - started_ > kLasting;
    pause_ = std::max(lasted ? os::Clock::duration{} : std::min(2 * pause_ + kFirstPause, kLongestPause),
                      least_pause);
    next_ = now + pause_;
  }

  [[nodiscard]] os::Clock::duration remaining() const { return next_ - os::Clock::now(); }

 private:
  static constexpr os::Clock::duration kFirstPause = std::chrono::milliseconds(20);
  static constexpr os::Clock::duration kLongestPause = std::chrono::seconds(30);
  static constexpr os::Clock::duration kLasting = std::chrono::seconds(10);

  os::Clock::time_point started_;
  os::Clock::time_point next_;
  os::Clock::duration pause_{};
};

}  // namespace monitor::client
