// Accepts clients, and serves each on a thread of its own.
#pragma once

#include <filesystem>

#include "daemon/ingest/session.hpp"
#include "libmonitor/os/thread.hpp"
#include "libmonitor/os/thread_group.hpp"

namespace monitor::daemon {

class Listener {
 public:
  Listener(std::filesystem::path path, RunSinks& sinks, AttachLane attach);
  ~Listener();  // stores what the clients have published, and leaves their runs open
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Call accept() when this is readable.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  void accept();

  bool has_clients() { return sessions_.any_running(); }

 private:
  const std::filesystem::path path_;
  RunSinks& sinks_;
  const AttachLane attach_;
  const protocol::Socket socket_;
  const os::Bell stop_;
  os::ThreadGroup sessions_;
};

}  // namespace monitor::daemon
