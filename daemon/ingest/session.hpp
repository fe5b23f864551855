// One client's connection, from its greeting to its end.
#pragma once

#include <functional>
#include <string>

#include "daemon/ingest/sink.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::daemon {

// Hands a lane and its run's memory to the worker of a device. Throws when it cannot.
using AttachLane = std::function<void(const std::string& device, int lane, int memory)>;

// Returns when the run has ended, the client has misbehaved, or `stop` becomes readable; all steps published
// until then are stored. Never throws.
void serve_client(protocol::Socket socket, RunSinks& sinks, const AttachLane& attach, int stop);

}  // namespace monitor::daemon
