// Answers readers: HTTP and JSON on a Unix socket. docs/history.md lists the routes.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/jobs/jobs.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::daemon {

using WorkerStatus = query::WorkerRow;  // {pid, device}

// Called on the server's threads. `stop` only asks the daemon to stop, and returns.
struct Hooks {
  std::function<std::vector<WorkerStatus>()> workers;
  std::function<void()> stop;
};

class QueryServer {
 public:
  using Hooks = daemon::Hooks;

  // Replaces a stale socket file, so the caller must be the only daemon of these paths. Listens by the time
  // it returns, and serves on threads of its own.
  QueryServer(const os::Paths& paths, Jobs& jobs, Hooks hooks);
  ~QueryServer();
  QueryServer(const QueryServer&) = delete;
  QueryServer& operator=(const QueryServer&) = delete;

  // Before the first request, the time of construction.
  [[nodiscard]] std::chrono::steady_clock::time_point last_request() const;
  [[nodiscard]] bool is_reachable() const;  // false once its socket has been deleted or replaced

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace monitor::daemon
