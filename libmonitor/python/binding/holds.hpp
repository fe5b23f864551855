// Keeps tensors alive until the GPU has passed the step that scans them.
#pragma once

#include <monitor/device.h>

#include <deque>
#include <memory>
#include <vector>

#include "libmonitor/python/binding/errors.hpp"

namespace monitor::python {

class Holds {
 public:
  // Call after queueing the step.
  void add(int device, void* stream, std::vector<nb::object> owners, std::size_t bytes) {
    monitor_marker* marker = nullptr;
    check(monitor_marker_create(device, stream, &marker));
    steps_.push_back({{marker, monitor_marker_destroy}, std::move(owners), bytes});
  }

  // Lets go of the steps that are scanned. A host far ahead of the GPU waits here before it fills the GPU's
  // memory.
  void release_passed() {
    std::deque<Step> waiting = std::exchange(steps_, {});  // another thread may come while this one waits
    std::size_t bytes = 0;
    for (const Step& step : waiting) bytes += step.bytes;
    for (; !waiting.empty(); waiting.pop_front()) {
      Step& oldest = waiting.front();
      std::int32_t passed = 0;
      call_without_gil(monitor_marker_passed, oldest.marker.get(),
                       waiting.size() > 1 && bytes > kMaxHeldBytes, &passed);
      bytes -= oldest.bytes;
      if (passed == 0) steps_.push_back(std::move(oldest));
    }
  }

  [[nodiscard]] bool empty() const { return steps_.empty(); }

 private:
  static constexpr std::size_t kMaxHeldBytes = std::size_t{256} << 20;

  struct Step {
    std::unique_ptr<monitor_marker, decltype(&monitor_marker_destroy)> marker;
    std::vector<nb::object> owners;
    std::size_t bytes;
  };

  std::deque<Step> steps_;
};

}  // namespace monitor::python
