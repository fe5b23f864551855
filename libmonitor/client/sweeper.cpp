#include "libmonitor/client/sweeper.hpp"

#include <poll.h>

#include "libmonitor/client/exit_guard.hpp"

namespace monitor::client {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(50);

bool has_hung_up(const protocol::Socket& socket) {
  pollfd watched{socket.get(), POLLRDHUP, 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace

Sweeper::Sweeper(const AddressSpace& space, const protocol::Socket& lane, const protocol::HandOff& hand_off)
    : space_(space), lane_(lane), hand_off_(hand_off) {
  ExitGuard::instance();
  thread_ = os::quiet_thread("monitor-sweep", [this] {
    try {
      keep_sweeping();
    } catch (const std::bad_alloc&) {
      return;  // steps and the worker's patience still end the mappings
    }
  });
}

Sweeper::~Sweeper() {
  bell_.ring();
  thread_.join();
}

void Sweeper::watch(std::uint64_t generation, const Region& region) {
  const std::scoped_lock lock(mutex_);
  regions_.emplace(generation, region);
}

void Sweeper::forget(std::uint64_t generation) {
  const std::scoped_lock lock(mutex_);
  regions_.erase(generation);
}

void Sweeper::keep_sweeping() {
  const auto pause = [&] { return protocol::wait_readable({bell_.get()}, kInterval) == 0; };
  // The worker leaves an idle trainer, whose own thread then reads no message for as long as it is idle.
  while (pause() && !has_hung_up(lane_)) {
    const std::vector<std::uint64_t> freed = find_freed();
    // A free may still be waiting for steps that read the memory. No later step can name it.
    const std::uint64_t last_ticket = protocol::load(hand_off_.offered);
    while (!freed.empty() && hand_off_.is_open(last_ticket)) {
      if (!pause()) return;
    }
    for (const std::uint64_t generation : freed) {
      // What does not fit in the socket is sent by the next sweep.
      if (lane_.send({protocol::Message::Type::freed, generation})) forget(generation);
    }
  }
}

std::vector<std::uint64_t> Sweeper::find_freed() {
  std::vector<std::pair<std::uint64_t, Region>> watched;
  {
    const std::scoped_lock lock(mutex_);
    watched.assign(regions_.begin(), regions_.end());
  }
  std::vector<std::uint64_t> freed;
  ExitGuard::instance().unless_exiting([&] {
    for (const auto& [generation, region] : watched) {
      if (!space_.is_current(region)) freed.push_back(generation);
    }
  });
  return freed;
}

}  // namespace monitor::client
