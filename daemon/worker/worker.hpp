#pragma once

#include <string>

namespace monitor::daemon {

// The scan worker's process. Lanes arrive on standard input; it exits when that ends or when it has had no
// lane for a while.
[[noreturn]] void run_worker(const std::string& device);

}  // namespace monitor::daemon
