// The C API's results as Python's exceptions.
#pragma once

#include <monitor/monitor.h>
#include <nanobind/nanobind.h>

#include <stdexcept>

namespace monitor::python {

namespace nb = nanobind;

// Needs no GIL. A bad argument becomes a ValueError, and any other failure a libmonitor.Error.
class Failure : public std::runtime_error {
 public:
  explicit Failure(monitor_result failed) : std::runtime_error(monitor_last_error()), result(failed) {}
  monitor_result result;
};

inline void check(monitor_result result) {
  if (result != MONITOR_OK) throw Failure(result);
}

// Other threads run during the call, which must touch no Python object.
template <typename Function, typename... Arguments>
void call_without_gil(Function function, Arguments... arguments) {
  const nb::gil_scoped_release released;
  check(function(arguments...));
}

}  // namespace monitor::python
