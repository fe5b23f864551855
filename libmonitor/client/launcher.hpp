// Finds a process's place in its job, from the options and the variables that its launcher has set.
#pragma once

#include <monitor/monitor.h>

#include <cstdint>
#include <string>

namespace monitor::client {

struct JobPlace {
  std::string job;  // empty when nothing names it
  std::int32_t attempt = 0;
  std::int32_t rank = 0;
  std::int32_t world_size = 1;
};

// Throws for options that are not valid. Variables that make no sense count as not set.
JobPlace place_in_job(const monitor_run_options& options);

}  // namespace monitor::client
