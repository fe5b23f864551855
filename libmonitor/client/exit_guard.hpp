// A process may exit with a run open, and no thread of ours may then be inside the driver while that shuts
// down.
#pragma once

#include <pthread.h>

#include <cstdlib>
#include <memory>
#include <mutex>

namespace monitor::client {

class ExitGuard {
 public:
  // Exit handlers run last to first, so the first call must come after the driver has started.
  static ExitGuard& instance() {
    static ExitGuard* const guard = [] {
      // A forked child may have inherited the lock while a thread held it.
      ::pthread_atfork(nullptr, nullptr, [] { std::construct_at(&instance()); });
      std::atexit([] {
        const std::scoped_lock lock(instance().mutex_);
        instance().exiting_ = true;
      });
      return new ExitGuard;
    }();
    return *guard;
  }

  template <typename Work>
  void unless_exiting(Work work) {
    const std::scoped_lock lock(mutex_);
    if (!exiting_) work();
  }

 private:
  std::mutex mutex_;
  bool exiting_ = false;
};

}  // namespace monitor::client
