// What became of a run that nobody has ended.
#pragma once

#include <chrono>

#include "daemon/history/head.hpp"

namespace monitor::daemon {

// A connected run's file is written at least this often, which is all that other hosts can see of it.
inline constexpr std::chrono::nanoseconds kHeartbeat = std::chrono::seconds(30);

// Whether the trainer's process is alive. Empty when this host cannot know.
std::optional<bool> is_alive_here(const history::Head& head);

query::RunState state_of(const history::Head& head, bool is_connected, std::int64_t now_ns);

}  // namespace monitor::daemon
