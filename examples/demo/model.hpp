// A byte-level language model: embeddings of the last few bytes, then a multi-layer perceptron. Weights and
// activations are float32, and the weights' gradients float16.
//
// Each operation is one device.for_each(), in which every index writes outputs of its own and sums in a
// fixed order. So the same code runs on the CPU and the GPU, and a run repeats bit for bit.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include <monitor/monitor.hpp>

#include "examples/demo/training.hpp"

#ifdef __CUDACC__
#define ON_DEVICE __device__
#else
#define ON_DEVICE
#endif

namespace demo {

inline constexpr int kBatch = 32;
inline constexpr int kBytes = 256;
inline constexpr int kEmbedding = 12;
inline constexpr int kHidden = 64;
inline constexpr float kLeak = 0.1F;  // the activation's slope below zero

// Offsets are into the flat buffers of weights and gradients, which begin with the embedding.
struct Layer {
  int inputs, outputs;
  int weight, bias;
  bool activated;
  float *x, *dx;  // kBatch rows of inputs, and their gradient
  float *y, *dy;  // likewise the outputs
};

// Pointers into the device's memory, which kernels take by value.
template <typename Half>
struct Model {
  std::array<Layer, 4> layers;
  int weight_count;
  float* weights;
  Half* gradients;
  std::uint8_t* batch;  // kBatch rows: the context, then the byte that follows it
  float* row_losses;
  float* loss;
};

template <typename Device>
using ModelOn = Model<typename Device::Half>;

template <typename Device>
ModelOn<Device> make_model(Device& device) {
  std::vector<float> weights;
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  const auto append = [&](int count, float deviation) {
    std::normal_distribution<float> normal;
    for (int i = 0; i < count; ++i) weights.push_back(normal(engine) * deviation);
    return static_cast<int>(weights.size()) - count;
  };
  const auto rows_of = [&](int width) { return device.template allocate<float>(kBatch * width); };

  ModelOn<Device> model{};
  append(kBytes * kEmbedding, 1);
  Layer last{.outputs = kContext * kEmbedding};
  last.y = rows_of(last.outputs);
  last.dy = rows_of(last.outputs);
  for (Layer& layer : model.layers) {
    const int outputs = &layer == &model.layers.back() ? kBytes : kHidden;
    layer = {.inputs = last.outputs,
             .outputs = outputs,
             .weight = append(outputs * last.outputs, 1 / std::sqrt(static_cast<float>(last.outputs))),
             .bias = append(outputs, 0),
             .activated = outputs == kHidden,
             .x = last.y,
             .dx = last.dy,
             .y = rows_of(outputs),
             .dy = rows_of(outputs)};
    last = layer;
  }
  model.weight_count = static_cast<int>(weights.size());
  model.weights = device.upload(weights.data(), weights.size());
  model.gradients = device.template allocate<typename Device::Half>(weights.size());
  model.batch = device.template allocate<std::uint8_t>(kBatch * (kContext + 1));
  model.row_losses = rows_of(1);
  model.loss = device.template allocate<float>(1);
  return model;
}

// What the monitor watches: named slices of the one gradient buffer.
template <typename Half>
std::vector<monitor::Tensor> describe_gradients(const Model<Half>& model, monitor_device device) {
  std::vector<monitor::Tensor> tensors;
  const auto add = [&](const std::string& name, int offset, const std::vector<std::int64_t>& shape) {
    tensors.push_back({name, model.gradients + offset, MONITOR_FLOAT16, shape, device});
  };
  add("embedding.weight", 0, {kBytes, kEmbedding});
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    const std::string name = layer.activated ? "hidden." + std::to_string(i) : "head";
    add(name + ".weight", layer.weight, {layer.outputs, layer.inputs});
    add(name + ".bias", layer.bias, {layer.outputs});
  }
  return tensors;
}

// Fills the batch from places in the text that depend on the step alone.
template <typename Device>
void draw_batch(Device& device, ModelOn<Device> model, const char* text, std::size_t length, int step) {
  device.for_each(kBatch, [=] ON_DEVICE(int row) {
    const std::uint64_t draw = (std::uint64_t{kBatch} * step + row) * 0x9E3779B97F4A7C15;  // 2^64 / phi
    const char* window = text + (draw >> 32) % (length - kContext);
    for (int i = 0; i <= kContext; ++i) model.batch[row * (kContext + 1) + i] = window[i];
  });
}

template <typename Device>
void forward(Device& device, ModelOn<Device> model) {
  device.for_each(kBatch * kContext * kEmbedding, [=] ON_DEVICE(int i) {
    const int place = i / kEmbedding;
    const int byte = model.batch[place / kContext * (kContext + 1) + place % kContext];
    model.layers[0].x[i] = model.weights[byte * kEmbedding + i % kEmbedding];
  });
  for (const Layer layer : model.layers) {
    device.for_each(kBatch * layer.outputs, [=] ON_DEVICE(int i) {
      const int output = i % layer.outputs;
      const float* x = layer.x + i / layer.outputs * layer.inputs;
      const float* weights = model.weights + layer.weight + output * layer.inputs;
      float sum = model.weights[layer.bias + output];
      for (int input = 0; input < layer.inputs; ++input) sum += weights[input] * x[input];
      layer.y[i] = layer.activated && sum < 0 ? kLeak * sum : sum;
    });
  }
}

// Cross-entropy. The loss stays unscaled; its gradient is multiplied by the loss scale, so that small
// gradients survive float16.
template <typename Device>
void compute_loss(Device& device, ModelOn<Device> model, const monitor::Scaler* scaler) {
  const Layer head = model.layers.back();
  device.for_each(kBatch, [=] ON_DEVICE(int row) {
    const float* logits = head.y + row * kBytes;
    const int next = model.batch[row * (kContext + 1) + kContext];
    float top = logits[0];
    for (int i = 0; i < kBytes; ++i) top = fmaxf(top, logits[i]);
    float total = 0;
    for (int i = 0; i < kBytes; ++i) total += expf(logits[i] - top);
    model.row_losses[row] = logf(total) + (top - logits[next]);
    for (int i = 0; i < kBytes; ++i) {
      const float error = expf(logits[i] - top) / total - (i == next ? 1.0F : 0.0F);
      head.dy[row * kBytes + i] = error / kBatch * scaler->scale;
    }
  });
  device.for_each(1, [=] ON_DEVICE(int) {
    float sum = 0;
    for (int row = 0; row < kBatch; ++row) sum += model.row_losses[row];
    *model.loss = sum / kBatch;
  });
}

// A gradient past 65504 becomes infinite when it is stored, which is what the loss scaler reacts to.
template <typename Device>
void backward_through(Device& device, ModelOn<Device> model, Layer layer) {
  using Half = typename Device::Half;
  device.for_each(layer.outputs, [=] ON_DEVICE(int output) {
    float sum = 0;
    for (int i = output; i < kBatch * layer.outputs; i += layer.outputs) {
      if (layer.activated && layer.y[i] < 0) layer.dy[i] *= kLeak;
      sum += layer.dy[i];
    }
    model.gradients[layer.bias + output] = static_cast<Half>(sum);
  });
  device.for_each(layer.outputs * layer.inputs, [=] ON_DEVICE(int i) {
    const float* dy = layer.dy + i / layer.inputs;
    const float* x = layer.x + i % layer.inputs;
    float sum = 0;
    for (int row = 0; row < kBatch; ++row) sum += dy[row * layer.outputs] * x[row * layer.inputs];
    model.gradients[layer.weight + i] = static_cast<Half>(sum);
  });
  device.for_each(kBatch * layer.inputs, [=] ON_DEVICE(int i) {
    const float* dy = layer.dy + i / layer.inputs * layer.outputs;
    const float* weights = model.weights + layer.weight + i % layer.inputs;
    float sum = 0;
    for (int output = 0; output < layer.outputs; ++output) sum += dy[output] * weights[output * layer.inputs];
    layer.dx[i] = sum;
  });
}

template <typename Device>
void backward(Device& device, ModelOn<Device> model) {
  using Half = typename Device::Half;
  for (auto i = model.layers.size(); i-- > 0;) backward_through(device, model, model.layers[i]);
  device.for_each(kBytes * kEmbedding, [=] ON_DEVICE(int i) {
    float sum = 0;
    for (int row = 0; row < kBatch; ++row) {
      for (int place = 0; place < kContext; ++place) {
        if (model.batch[row * (kContext + 1) + place] != i / kEmbedding) continue;
        sum += model.layers[0].dx[(row * kContext + place) * kEmbedding + i % kEmbedding];
      }
    }
    model.gradients[i] = static_cast<Half>(sum);
  });
}

}  // namespace demo
