#include "daemon/worker/pool.hpp"

#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <csignal>

#include "libmonitor/os/launch.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

constexpr std::size_t kMaxWorkers = 64;
// A stopped worker would keep the memory of trainers that have freed it or died.
constexpr std::chrono::milliseconds kLongestStop{700};

bool is_device_name(const std::string& device) {
  return device == protocol::kHostDevice ||
         (device.starts_with("GPU-") &&
          device.find_first_not_of("0123456789abcdef-", 3) == std::string::npos);
}

void kill_and_reap(pid_t pid) {
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
}

}  // namespace

WorkerPool::~WorkerPool() {
  for (const auto& [device, worker] : workers_) kill_and_reap(worker.pid);
}

void WorkerPool::attach(const std::string& device, int lane, int memory) {
  if (!is_device_name(device)) throw protocol::Error("the client names no device that the daemon knows");
  const protocol::Socket client(os::Descriptor::copy_of(lane));
  const auto hand_to = [&](const Worker& worker) {
    client.send({protocol::Message::Type::worker, static_cast<std::uint64_t>(worker.pid)});
    return worker.control.send({protocol::Message::Type::attach}, {lane, memory});
  };
  const std::scoped_lock lock(mutex_);
  reap();
  if (const auto found = workers_.find(device); found != workers_.end()) {
    if (hand_to(found->second)) return;
    kill_and_reap(found->second.pid);  // it is exiting, or has long stopped reading
    workers_.erase(found);
  }
  if (workers_.size() >= kMaxWorkers) throw std::runtime_error("the daemon has too many scan workers");
  hand_to(workers_[device] = start(device));
}

std::map<std::string, pid_t> WorkerPool::running() {
  const std::scoped_lock lock(mutex_);
  reap();
  std::map<std::string, pid_t> pids;
  for (const auto& [device, worker] : workers_) pids[device] = worker.pid;
  return pids;
}

WorkerPool::Worker WorkerPool::start(const std::string& device) {
  auto [ours, theirs] = protocol::Socket::pair();
  // This very program, even if an upgrade has replaced its file since.
  const pid_t pid = os::spawn("/proc/self/exe", {"monitord", "--worker", device},
                              {{theirs.get(), STDIN_FILENO}}, "a scan worker");
  spdlog::info("worker {} scans {}", pid, device);
  return {pid, std::move(ours)};
}

void WorkerPool::reap() {
  const auto now = os::Clock::now();
  for (auto& [device, worker] : workers_) {
    if (os::condition_of(worker.pid) != os::Condition::stopped) {
      worker.stopped_since.reset();
    } else if (!worker.stopped_since) {
      worker.stopped_since = now;
    } else if (now - *worker.stopped_since > kLongestStop) {
      spdlog::warn("worker {} is stopped, and is killed to free what it has mapped", worker.pid);
      ::kill(worker.pid, SIGKILL);
    }
  }
  std::erase_if(workers_, [](const auto& entry) {
    int status = 0;
    if (::waitpid(entry.second.pid, &status, WNOHANG) == 0) return false;
    if (WIFSIGNALED(status)) spdlog::warn("worker {} died of signal {}", entry.second.pid, WTERMSIG(status));
    return true;
  });
}

}  // namespace monitor::daemon
