// The training loop: opening a run, submitting steps and acting on their verdicts.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string_view>
#include <thread>
#include <vector>

#include <monitor/kernels.hpp>
#include <monitor/monitor.hpp>

#include "examples/demo/model.hpp"
#include "examples/demo/training.hpp"

namespace demo {

inline constexpr float kLearningRate = 0.1F;
inline constexpr float kJumpFactor = 20;
inline constexpr double kJumpAt = 0.85;  // of the steps

// Gradient descent, as one fused assignment. The device reads the verdict itself, so the host never waits for
// it.
template <typename Device>
void descend(Device& device, ModelOn<Device> model, const monitor::Verdict* verdict, float learning_rate) {
  using namespace monitor::kernels;
  const auto where = device.id().type == MONITOR_CUDA ? cuda_device(device.id().index) : kHost;
  const Layout flat = Layout::row_major({model.weight_count});
  const auto weights = lazy(MutableView{model.weights, DType::float32, flat, where});
  const auto gradients = lazy(TensorView{model.gradients, DType::float16, flat, where});
  const auto stepped = weights - learning_rate * (gradients / Scalar::at(&verdict->loss_scale, where));
  evaluate(lazy_assign(weights, select(Scalar::at(&verdict->found_inf, where), weights, stepped)),
           Context{.stream = static_cast<CUstream_st*>(device.stream())});
}

inline void print_progress(const monitor::Verdict& verdict, float loss, float learning_rate) {
  std::printf("step %5ld  loss %-9.4g  grad_norm %-9.3g  loss_scale %-11g  learning_rate %g%s\n",
              verdict.step, loss, verdict.grad_norm, verdict.loss_scale, learning_rate,
              verdict.found_inf != 0 ? "  skipped" : "");
}

template <typename Device>
void train(Device& device, const Options& options) {
  const ModelOn<Device> model = make_model(device);
  const char* text = device.upload(options.text.data(), options.text.size());

  // The scaler and the verdict live where the gradients do.
  monitor::Scaler initial = monitor_scaler_default();
  initial.growth_interval = 50;  // far shorter than a long run would use, so that there is something to see
  monitor::Scaler* scaler = device.upload(&initial, 1);
  auto* verdict = device.template allocate<monitor::Verdict>(1);

  const std::vector<monitor::Tensor> gradients = describe_gradients(model, device.id());
  monitor::Run run("demo", {.placement = options.placement});
  std::printf("run %s\n", run.id().c_str());

  for (int step = 0; step < options.steps; ++step) {
    const auto started = std::chrono::steady_clock::now();
    const bool jumped = options.jump && step >= kJumpAt * options.steps;
    const float learning_rate = jumped ? kLearningRate * kJumpFactor : kLearningRate;
    draw_batch(device, model, text, options.text.size(), step);
    forward(device, model);
    compute_loss(device, model, scaler);
    backward(device, model);

    run.step(gradients, {.stream = device.stream(),
                         .loss = monitor::Value::at(model.loss),
                         .scaler = scaler,
                         .scalars = {{"learning_rate", learning_rate}},
                         .verdict = verdict});
    descend(device, model, verdict, learning_rate);
    run.update_scaler();

    if (step % std::max(options.steps / 10, 1) == 0 || step + 1 == options.steps) {
      print_progress(run.wait_verdict(), device.download(model.loss, 1).front(), learning_rate);
    }
    std::this_thread::sleep_until(started + std::chrono::milliseconds(options.pace_ms));
  }

  const std::vector<float> weights = device.download(model.weights, model.weight_count);
  const std::string_view bytes(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float));
  std::printf("weights %016zx\n", std::hash<std::string_view>()(bytes));
  run.close();  // before the device frees the memory that the steps have named
}

}  // namespace demo
