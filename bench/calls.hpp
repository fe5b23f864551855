#pragma once

namespace monitor::bench {

// Prints what opening a run, a host step and closing take through C and C++, as rows of interfaces.py's
// table.
void time_calls();

}  // namespace monitor::bench
