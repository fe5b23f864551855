#pragma once

#include <chrono>
#include <cstdint>

namespace monitor::os {

// For deadlines.
using Clock = std::chrono::steady_clock;

// For records: nanoseconds since 1970.
inline std::int64_t wall_time_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace monitor::os
