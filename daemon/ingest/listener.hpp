// Accepts clients, and serves each on a thread of its own.
#pragma once

#include <filesystem>

#include "daemon/ingest/session.hpp"
#include "libmonitor/os/folder.hpp"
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

  // False once the socket has been deleted or replaced. Listening anew leaves the clients connected.
  [[nodiscard]] bool is_reachable() const { return file_ && file_->is_there(); }
  void listen();

 private:
  const std::filesystem::path path_;
  RunSinks& sinks_;
  const AttachLane attach_;
  protocol::Socket socket_;
  std::optional<os::OwnFile> file_;
  const os::Bell stop_;
  os::ThreadGroup sessions_;
};

}  // namespace monitor::daemon
