// The daemon's scan workers: one child process for each device in use. A CUDA fault lasts as long as its
// process, and a process that exits gives all its GPU memory back.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "libmonitor/os/clock.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::daemon {

// Safe to use from any thread.
class WorkerPool {
 public:
  WorkerPool() = default;
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Starts the device's worker if need be. Never waits for it.
  void attach(const std::string& device, int lane, int memory);

  // Kills the workers that stay stopped, reaps those that have exited, and returns the others' pids by
  // device.
  std::map<std::string, pid_t> running();

 private:
  struct Worker {
    pid_t pid = 0;
    protocol::Socket control;
    std::optional<os::Clock::time_point> stopped_since;
  };

  static Worker start(const std::string& device);
  void reap();

  std::mutex mutex_;
  std::map<std::string, Worker> workers_;
};

}  // namespace monitor::daemon
