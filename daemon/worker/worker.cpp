#include "daemon/worker/worker.hpp"

#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "daemon/worker/lane.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/thread_group.hpp"

namespace monitor::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto kLinger = 1s;  // a client that was late for one step comes straight back

// Whether the run sent the worker away because its card is filling up.
bool wants_the_room(const os::Descriptor& memory) {
  constexpr auto kPlace = offsetof(protocol::Shared, hand_off) + offsetof(protocol::HandOff, revoked_because);
  std::uint64_t because = 0;
  return ::pread(memory.get(), &because, sizeof(because), kPlace) > 0 &&
         because == static_cast<std::uint64_t>(model::Placement::no_room);
}

}  // namespace

void run_worker(const std::string& device) {
  ::prctl(PR_SET_NAME, "monitor-worker");
  ::prctl(PR_SET_TIMERSLACK, 1000);  // nanoseconds; the default would double each nap
  ::setenv("CUDA_VISIBLE_DEVICES", device.c_str(), 1);
  sigset_t none;  // the daemon takes its signals through a descriptor, and we inherit its mask
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);

  protocol::Socket control{os::Descriptor(STDIN_FILENO)};
  std::atomic<int> open_lanes = 0;
  os::ThreadGroup lanes;
  auto last_busy = os::Clock::now();
  while (!control.at_end()) {
    protocol::wait_readable({control.get()}, 250ms);
    protocol::Descriptors descriptors;
    if (control.receive(&descriptors) && descriptors.size() == 2) {
      ++open_lanes;
      lanes.start([&, descriptors = std::move(descriptors)]() mutable {
        const os::Descriptor memory = os::Descriptor::copy_of(descriptors[1].get());
        const bool usable =
            serve_lane(device, protocol::Socket(std::move(descriptors[0])), std::move(descriptors[1]));
        if (!usable) std::_Exit(EXIT_FAILURE);
        if (--open_lanes == 0 && wants_the_room(memory)) std::_Exit(EXIT_SUCCESS);
      });
    }
    if (lanes.any_running()) last_busy = os::Clock::now();
    if (os::Clock::now() > last_busy + kLinger) break;
  }
  // The clients of any remaining lanes see them end, and scan for themselves.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace monitor::daemon
