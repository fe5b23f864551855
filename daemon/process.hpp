// What makes monitord a well-behaved background process.
#pragma once

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::daemon {

// Returns in a grandchild that shares no terminal, session, directory or descriptor with whoever started us,
// apart from standard error. Call it before any thread exists.
void detach();

// Sends standard error, which the workers inherit, to the log file. That tells the starter that we listen.
void log_to_file(const os::Paths& paths);

// Makes this the one daemon of these paths for as long as the result lives. Empty when another one listens.
os::Descriptor claim(const os::Paths& paths);

// Each run and each shared host buffer holds descriptors, and the usual soft limit is only 1,024.
void allow_many_descriptors();

// Readable once SIGTERM or SIGINT has come. Call it before any thread exists.
os::Descriptor watch_stop_signals();

}  // namespace monitor::daemon
