#pragma once

#include <pthread.h>
#include <unistd.h>

namespace monitor::os {

// getpid() without its system call, which takes microseconds in a sandbox.
inline pid_t process_id() {
  static pid_t id = [] {
    ::pthread_atfork(nullptr, nullptr, [] { id = ::getpid(); });
    return ::getpid();
  }();
  return id;
}

}  // namespace monitor::os
