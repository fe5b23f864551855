// What a run's options and the environment say about it.
#pragma once

#include <monitor/monitor.h>

#include <string>

#include "libmonitor/protocol/messages.hpp"

namespace monitor::client {

std::string new_run_id();

// Throws for options that are not valid.
protocol::Hello hello_for(const monitor_run_options& options, const std::string& id);

}  // namespace monitor::client
