#pragma once

namespace monitor::daemon {

// Logs to standard error: a line for each entry, whatever the names in it, and an error that keeps coming
// back only once an hour.
void start_logging();

}  // namespace monitor::daemon
