// The demo's two ways to train. Both run the loop in loop.hpp.
#pragma once

#include <string>

#include <monitor/monitor.h>

namespace demo {

inline constexpr int kContext = 8;  // bytes that the model sees before the one it predicts

struct Options {
  std::string text;  // longer than kContext
  int steps = 1000;
  bool jump = true;
  int pace_ms = 20;
  monitor_placement placement = MONITOR_PLACEMENT_DAEMON;
};

void train_on_cpu(const Options& options);

// Only in a build with CUDA.
bool has_gpu();
void train_on_gpu(const Options& options);

}  // namespace demo
