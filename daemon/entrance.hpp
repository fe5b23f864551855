// The daemon's two sockets, which must outlast whatever cleans /tmp during a long run.
#pragma once

#include <optional>

#include "daemon/ingest/listener.hpp"
#include "daemon/serve/query_server.hpp"

namespace monitor::daemon {

class Entrance {
 public:
  // `lock` is the claim to the paths. All must outlive the entrance.
  Entrance(const os::Paths& paths, os::Descriptor& lock, Jobs& jobs, Hooks hooks, RunSinks& sinks,
           AttachLane attach);

  Listener& clients() { return clients_; }
  [[nodiscard]] os::Clock::time_point last_request() const;

  // Makes anew what has been deleted. False when another daemon has taken the place meanwhile: the trainers
  // move to that one as this one stops.
  bool keep_open(bool has_log_file);

 private:
  const os::Paths& paths_;
  os::Descriptor& lock_;
  Jobs& jobs_;
  const Hooks hooks_;
  std::optional<QueryServer> queries_;
  Listener clients_;
};

}  // namespace monitor::daemon
