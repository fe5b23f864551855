// Starting the daemon on demand, for clients and readers alike.
#pragma once

#include <filesystem>

#include "libmonitor/os/paths.hpp"

namespace monitor::os {

// One of our programs: beside this program or library, in ../bin from there, or else the bare name.
std::filesystem::path find_program(const char* name);

// Runs `monitord --detach`, which does no harm when a daemon runs already. Returns once the daemon listens
// and throws its complaint when it cannot. A daemon started this way exits when idle.
void start_daemon(const Paths& paths);

}  // namespace monitor::os
