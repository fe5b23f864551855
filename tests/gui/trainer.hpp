// A real run with known gradients, for the dashboard to show.
#pragma once

#include <cmath>
#include <monitor/monitor.hpp>
#include <string>
#include <vector>

namespace monitor::test {

// Each step has two gradients of the same magnitudes: "up" is all positive and "down" all negative.
class Trainer {
 public:
  explicit Trainer(const std::string& name, std::string up_name = "up")
      : run_(name), up_name_(std::move(up_name)) {}

  [[nodiscard]] std::string id() const { return run_.id(); }

  // `factor` multiplies "down", so a NaN there spoils that tensor alone.
  void step(float factor = 1) {
    std::vector<float> up;
    std::vector<float> down;
    for (int i = 0; i < kCount; ++i) {
      up.push_back(std::exp2(-8 + static_cast<float>(i) / 64));
      down.push_back(-factor * up.back());
    }
    const std::vector<Tensor> tensors{{up_name_, up.data(), MONITOR_FLOAT32, {kCount}},
                                      {"down", down.data(), MONITOR_FLOAT32, {kCount}}};
    run_.step(tensors, {.loss = 1 + 100.0 / (50 + steps_++)});
  }

  void steps(int count) {
    for (int i = 0; i < count; ++i) step();
  }

  void close() { run_.close(); }

  static constexpr int kCount = 256;

 private:
  Run run_;
  std::string up_name_;
  int steps_ = 0;
};

}  // namespace monitor::test
