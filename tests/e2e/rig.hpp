// A trainer's device, so that each behaviour is tested once for the host and for a GPU.
#pragma once

#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <memory>
#include <monitor/monitor.hpp>

#include "libmonitor/query/client.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::test {

// On a GPU, everything but read() and free is queued on one stream.
class Rig {
 public:
  virtual ~Rig() = default;

  [[nodiscard]] virtual monitor_device device() const = 0;
  [[nodiscard]] virtual void* stream() const = 0;
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  [[nodiscard]] virtual std::shared_ptr<void> allocate_private(std::size_t bytes) = 0;  // cannot be exported
  virtual void fill(float* data, std::size_t count, float value) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;  // either way, and waits
  virtual void delay(std::chrono::milliseconds time) = 0;
  [[nodiscard]] virtual std::size_t taken_bytes() const = 0;  // by us and by the worker's mappings

  template <typename T = float>
  std::shared_ptr<T> array(std::size_t count) {
    return std::static_pointer_cast<T>(allocate(count * sizeof(T)));
  }
  template <typename T>
  std::vector<T> read(const T* data, std::size_t count) {
    std::vector<T> values(count);
    copy(values.data(), data, count * sizeof(T));
    return values;
  }
  [[nodiscard]] Tensor tensor(const std::string& name, const float* data,
                              std::vector<std::int64_t> shape) const {
    return {name, data, MONITOR_FLOAT32, std::move(shape), device()};
  }

  Sandbox sandbox;
  query::Client reader;
};

struct Cpu {
  static std::unique_ptr<Rig> rig();
};

struct Gpu {
  static std::unique_ptr<Rig> rig();  // skips the test where there is none
};

inline constexpr monitor_run_options kThroughDaemon{.placement = MONITOR_PLACEMENT_DAEMON};

// All of a run's steps, however many pages they take.
std::vector<query::StepRow> all_steps(const query::Client& reader, const std::string& run);

}  // namespace monitor::test

using monitor::test::Cpu;
using monitor::test::Gpu;
