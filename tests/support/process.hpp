// Real child processes for tests.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::test {

struct Outcome {
  int status = 0;  // the exit code, or 128 plus the signal
  std::string out;
  std::string err;
};

// Killed when it goes out of scope. Our own programs are found beside the test.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string out_so_far() const;
  Outcome wait();

 private:
  os::Descriptor out_;
  os::Descriptor err_;
  pid_t pid_ = 0;
};

inline Outcome run(const std::vector<std::string>& command) { return Process(command).wait(); }

// Whether the condition came true in time.
bool eventually(const std::function<bool()>& condition,
                std::chrono::milliseconds limit = std::chrono::seconds(20));

// Stops the process and waits for that: a thread may work on after the signal has been sent.
void halt(pid_t pid);

}  // namespace monitor::test
