// A whole step through the C++ API, until its verdict is on the host: in process and through the daemon.
// The difference is the hand-off. With the argument `calls` it times small host runs instead.
#include <iostream>
#include <monitor/monitor.hpp>
#include <random>

#include "bench/calls.hpp"
#include "bench/gradient_sets.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/clock.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sandbox.hpp"

#if MONITOR_WITH_CUDA
#include "bench/gpu_data.hpp"
#endif

namespace monitor::bench {
namespace {

constexpr int kTurns = 15;
constexpr int kWarmUps = 2;  // these two in each turn
constexpr int kRepeats = 7;

struct Timing {
  double call_us;
  double step_ms;
  double grad_norm;
};

std::vector<Tensor> describe(const GradientSet& set, const std::byte* buffer, monitor_device device) {
  std::vector<Tensor> tensors;
  for (const auto& [view, in_totals, in_norm] : set.inputs(buffer)) {
    tensors.push_back({formatted("model.layers.{}.weight", tensors.size()),
                       view.data,
                       static_cast<monitor_dtype>(view.dtype),
                       {view.layout.shape[0]},
                       device});
  }
  return tensors;
}

// A step that fell back to the other placement would make the comparison meaningless.
void check_placement(const std::string& run, const std::string& placement) {
  const std::string steps = test::run({"monitorctl", "--json", "steps", run}).out;
  const std::string wanted = '"' + placement + '"';
  int found = 0;
  for (auto at = steps.find(wanted); at != std::string::npos; at = steps.find(wanted, at + 1)) ++found;
  if (found != kTurns * (kWarmUps + kRepeats)) {
    throw std::runtime_error(formatted("only {} steps were stored with placement {}", found, placement));
  }
}

class TimedRun {
 public:
  explicit TimedRun(monitor_placement placement)
      : placement_(placement), run_("bench", {.placement = placement}) {}

  void take_turn(std::span<const Tensor> tensors) {
    for (int repeat = -kWarmUps; repeat < kRepeats; ++repeat) {
      const auto start = os::Clock::now();
      run_.step(tensors, {.loss = 1.0});
      const auto queued = os::Clock::now();
      grad_norm_ = run_.wait_verdict().grad_norm;
      if (repeat < 0) continue;
      steps_ms_.push_back(std::chrono::duration<double, std::milli>(os::Clock::now() - start).count());
      calls_us_.push_back(std::chrono::duration<double, std::micro>(queued - start).count());
    }
  }

  Timing finish() {
    const std::string id = run_.id();
    run_.close();
    check_placement(id, placement_ == MONITOR_PLACEMENT_DAEMON ? "daemon" : "in_process");
    return {median(calls_us_), median(steps_ms_), grad_norm_};
  }

 private:
  monitor_placement placement_;
  Run run_;
  std::vector<double> calls_us_;
  std::vector<double> steps_ms_;
  double grad_norm_ = 0;
};

void measure(const GradientSet& set, const std::byte* buffer, monitor_device device) {
  const std::vector<Tensor> tensors = describe(set, buffer, device);
  TimedRun in_process(MONITOR_PLACEMENT_IN_PROCESS);
  TimedRun through_daemon(MONITOR_PLACEMENT_DAEMON);
  // In turns, so that both meet the same clocks as the card warms up.
  for (int turn = 0; turn < kTurns; ++turn) {
    in_process.take_turn(tensors);
    through_daemon.take_turn(tensors);
  }
  const Timing local = in_process.finish();
  const Timing remote = through_daemon.finish();
  if (local.grad_norm != remote.grad_norm) throw std::runtime_error(set.name + ": the placements disagree");
  const bool on_gpu = device.type == MONITOR_CUDA;
  std::cout << formatted("{:<6} {:<13} {:>7} {:>13.3f} {:>9.3f} {:>11.3f} {:>7}\n", on_gpu ? "GPU" : "CPU",
                         set.name, tensors.size(), local.step_ms, remote.step_ms,
                         remote.step_ms - local.step_ms, on_gpu ? formatted("{:.0f}", remote.call_us) : "")
            << std::flush;
}

void measure_on_host(const GradientSet& set) {
  const HostBuffer<float> buffer(set.bytes() / sizeof(float));
  std::minstd_rand random(1);
  std::normal_distribution<float> normal(0, 1e-3F);
  for (float& value : buffer) value = normal(random);
  measure(set, reinterpret_cast<const std::byte*>(buffer.data()), kHost);
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  const monitor::test::Sandbox own_daemon;
  if (argc > 1) {
    if (argc > 2 || std::string_view(argv[1]) != "calls") throw std::runtime_error("usage: [calls]");
    time_calls();
    return 0;
  }
  const GradientSet tiny{"one small", monitor::kernels::DType::float32, {1024}};
  std::cout << "median wall time\ndevice set           tensors in process ms daemon ms hand-off ms call us\n";
#if MONITOR_WITH_CUDA
  if (!gpu_name().empty()) {
    // Another process reads a large allocation slowly unless its size is a multiple of 64 KiB.
    GradientSet odd = llama_8b();
    odd.name = "8B, odd size";
    odd.rounding = 1;
    for (const GradientSet& set : {tiny, resnet50(), gpt2(), llama_1b(), llama_8b(), odd}) {
      measure(set, make_gradients(set, 0).get(), monitor::cuda_device());
    }
  }
#endif
  for (const GradientSet& set : {tiny, resnet50(), gpt2()}) measure_on_host(set);
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-step: " << error.what() << '\n';
  return 1;
}
