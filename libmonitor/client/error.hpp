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
  constexpr std::size_t kMostBytes = 2048;
  std::fprintf(stderr, "libmonitor: %s\n", model::printable(model::abridged(line, kMostBytes)).c_str());
}

inline void say_not_stored(const std::string& cause) {
  say(cause + "; training goes on, but steps are not being stored");
}

// Stands in for a cause that the trainer has been told.
inline constexpr const char* kSaidEarlier = "see the earlier message";

}  // namespace monitor::client
