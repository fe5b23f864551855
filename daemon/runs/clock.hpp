#pragma once

#include <cstdint>
#include <functional>

#include "libmonitor/os/clock.hpp"

namespace monitor::daemon {

// Nanoseconds since 1970.
using Clock = std::function<std::int64_t()>;

}  // namespace monitor::daemon
