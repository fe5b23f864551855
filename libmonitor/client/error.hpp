#pragma once

#include <monitor/monitor.h>

#include <cstdio>
#include <stdexcept>
#include <string>

#include "libmonitor/model/text.hpp"

namespace monitor::client {

// A failure with the code that the C API returns for it.
class Failure : public std::runtime_error {
 public:
  Failure(monitor_result result, const std::string& text) : std::runtime_error(text), result_(result) {}
  [[nodiscard]] monitor_result result() const { return result_; }

 private:
  monitor_result result_;
};

[[noreturn]] inline void bad_argument(const std::string& text) {
  throw Failure(MONITOR_ERROR_ARGUMENT, text);
}

// One line on the trainer's standard error. It may quote names, which must not steer the terminal.
inline void say(const std::string& line) {
  std::fprintf(stderr, "libmonitor: %s\n", model::printable(line).c_str());
}

}  // namespace monitor::client
