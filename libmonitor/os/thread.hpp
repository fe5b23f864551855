#pragma once

#include <pthread.h>
#include <sys/eventfd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::os {

// A thread that never takes a signal meant for the program around it.
template <typename Function>
std::thread quiet_thread(const char* name, Function function) {
  struct Blocked {
    sigset_t before{};
    Blocked() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Blocked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  };
  const Blocked inherited;
  std::thread thread(std::move(function));
  ::pthread_setname_np(thread.native_handle(), name);
  return thread;
}

// Wakes threads that wait for descriptors. It stays readable until it is cleared.
class Bell {
 public:
  void ring() const { ::eventfd_write(event_.get(), 1); }
  void clear() const {
    eventfd_t rings = 0;
    ::eventfd_read(event_.get(), &rings);
  }
  [[nodiscard]] int get() const { return event_.get(); }

 private:
  Descriptor event_ =
      Descriptor::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an eventfd");
};

}  // namespace monitor::os
