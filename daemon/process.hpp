// What makes monitord a well-behaved background process.
#pragma once

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::daemon {

// All but standard error. A pipe of the trainer's that stayed open here would keep its reader waiting.
void close_inherited_descriptors();

// Lets a trainer see that the daemon is stopped. It needs the claim.
void publish_pid(const os::Paths& paths, pid_t pid);

// Returns in a child that has the claim, and no terminal, session or directory of whoever started us. Call it
// before any thread exists.
void detach(const os::Paths& paths);

// Sends standard error, which the workers inherit, to the log file. That tells the starter that we listen.
void log_to_file(const os::Paths& paths);

// Makes this the one daemon of these paths for as long as the result lives. Empty when another one listens.
os::Descriptor claim(const os::Paths& paths);
bool is_claim_of(const os::Descriptor& lock, const os::Paths& paths);  // not of a folder since deleted

// Each run and each shared host buffer holds descriptors, and the usual soft limit is only 1,024.
void allow_many_descriptors();

// Readable once SIGTERM or SIGINT has come. Call it before any thread exists.
os::Descriptor watch_stop_signals();

}  // namespace monitor::daemon
