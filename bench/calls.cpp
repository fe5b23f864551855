#include "bench/calls.hpp"

#include <cmath>
#include <monitor/monitor.hpp>
#include <random>

#include "bench/gradient_sets.hpp"
#include "bench/table.hpp"
#include "libmonitor/os/clock.hpp"
#include "tests/support/process.hpp"

namespace monitor::bench {
namespace {

constexpr int kRuns = 5;
constexpr int kSteps = 21;

double ms_of(const auto& work) {
  const auto start = os::Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(os::Clock::now() - start).count();
}

struct Gradients {
  Gradients(std::size_t count, std::int64_t elements) : length(elements), values(count * elements) {
    std::minstd_rand random(1);
    std::normal_distribution<float> normal(0, 1e-3F);
    for (float& value : values) value = normal(random);
    for (std::size_t place = 0; place < count; ++place) names.push_back(formatted("blocks.{}.weight", place));
  }

  std::int64_t length;
  std::vector<float> values;
  std::vector<std::string> names;
};

class FromC {
 public:
  explicit FromC(const Gradients& gradients) {
    for (const std::string& name : gradients.names) {
      const float* data = &gradients.values[tensors_.size() * gradients.length];
      tensors_.push_back({.name = name.c_str(), .data = data, .rank = 1, .shape = &gradients.length});
    }
  }

  void open() {
    const monitor_run_options options{.size = sizeof options, .name = "calls"};
    require(monitor_open(&options, &run_));
  }
  void step() {
    const monitor_step_info info{
        .size = sizeof info, .tensors = tensors_.data(), .tensor_count = tensors_.size()};
    require(monitor_step(run_, &info));
  }
  void close() { require(monitor_close(run_)); }

 private:
  static void require(monitor_result result) {
    if (result != MONITOR_OK) throw std::runtime_error(monitor_last_error());
  }

  std::vector<monitor_tensor> tensors_;
  monitor_run* run_ = nullptr;
};

class FromCpp {
 public:
  explicit FromCpp(const Gradients& gradients) {
    for (const std::string& name : gradients.names) {
      const float* data = &gradients.values[tensors_.size() * gradients.length];
      tensors_.push_back({name, data, MONITOR_FLOAT32, {gradients.length}, kHost});
    }
  }

  void open() { run_ = std::make_unique<Run>("calls"); }
  void step() { run_->step(tensors_); }
  void close() { run_->close(); }

 private:
  std::vector<Tensor> tensors_;
  std::unique_ptr<Run> run_;
};

template <class Trainer>
void time_trainer(const std::string& language, std::size_t count, std::int64_t elements) {
  const Gradients gradients(count, elements);
  Trainer trainer(gradients);
  std::vector<double> cold, warm, steps, closes;
  for (int run = 0; run < 2 * kRuns; ++run) {
    const bool is_cold = run % 2 == 0;
    if (is_cold) std::ignore = test::run({"monitorctl", "stop"});
    (is_cold ? cold : warm).push_back(ms_of([&] { trainer.open(); }));
    for (int step = 0; step < (is_cold ? 1 : kSteps); ++step) steps.push_back(ms_of([&] { trainer.step(); }));
    const double close_ms = ms_of([&] { trainer.close(); });
    if (is_cold) closes.push_back(close_ms);
  }
  const std::string input = formatted("{} x {}", count, elements);
  for (const auto& [feature, times] : {std::pair{"open, no daemon", &cold},
                                       {"open", &warm},
                                       {"step", &steps},
                                       {"close after a step", &closes}}) {
    print_row({language, feature, input, as_ms(median(*times)), "", ""});
  }
}

}  // namespace

void time_calls() {
  for (const auto& [count, elements] : {std::pair{1, 10}, {300, 1000}, {5000, 100}}) {
    time_trainer<FromC>("C", count, elements);
    time_trainer<FromCpp>("C++", count, elements);
  }
}

}  // namespace monitor::bench
