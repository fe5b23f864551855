#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace monitor::daemon {

// Nanoseconds since 1970.
using Clock = std::function<std::int64_t()>;

inline std::int64_t system_time_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace monitor::daemon
