#include "daemon/entrance.hpp"

#include <spdlog/spdlog.h>

#include "daemon/process.hpp"

namespace monitor::daemon {

Entrance::Entrance(const os::Paths& paths, os::Descriptor& lock, Jobs& jobs, Hooks hooks, RunSinks& sinks,
                   AttachLane attach)
    : paths_(paths),
      lock_(lock),
      jobs_(jobs),
      hooks_(std::move(hooks)),
      queries_(std::in_place, paths, jobs, hooks_),
      clients_(paths.client_socket(), sinks, std::move(attach)) {}

os::Clock::time_point Entrance::last_request() const {
  return queries_ ? queries_->last_request() : os::Clock::time_point();
}

bool Entrance::keep_open(bool has_log_file) try {
  const bool takes_queries = queries_ && queries_->is_reachable();
  if (takes_queries && clients_.is_reachable()) return true;
  if (!is_claim_of(lock_, paths_)) lock_ = claim(paths_);
  if (!lock_) return false;
  publish_pid(paths_, ::getpid());
  if (has_log_file) log_to_file(paths_);
  if (!takes_queries) queries_.emplace(paths_, jobs_, hooks_);
  if (!clients_.is_reachable()) clients_.listen();
  spdlog::warn("the sockets in {} were deleted, and are made anew", paths_.runtime.string());
  return true;
} catch (const std::exception& error) {
  spdlog::error("only the connected trainers can reach this daemon: {}", error.what());
  return true;
}

}  // namespace monitor::daemon
