// The worker's end of one client's lane: waits for ready steps, scans them, and tries to win them.
#pragma once

#include <string>

#include "libmonitor/protocol/socket.hpp"

namespace monitor::daemon {

// Returns, with everything unmapped, when the client leaves, dies or is idle, or when a step cannot be
// scanned. False when the device is lost. Never throws.
bool serve_lane(const std::string& device, protocol::Socket socket, os::Descriptor memory);

}  // namespace monitor::daemon
