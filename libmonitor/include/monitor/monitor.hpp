// The C API with owners and exceptions. <monitor/monitor.h> says what each call does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <monitor/monitor.h>

namespace monitor {

class Error : public std::runtime_error {
 public:
  explicit Error(monitor_result result) : std::runtime_error(monitor_last_error()), result_(result) {}
  [[nodiscard]] monitor_result result() const { return result_; }

 private:
  monitor_result result_;
};

inline void check(monitor_result result) {
  if (result != MONITOR_OK) throw Error(result);
}

using Scaler = monitor_scaler;
using Verdict = monitor_verdict;

inline constexpr monitor_device kHost{MONITOR_HOST, 0};
constexpr monitor_device cuda_device(int index = 0) { return {MONITOR_CUDA, index}; }

struct Tensor {
  std::string name;
  const void* data = nullptr;
  monitor_dtype dtype = MONITOR_FLOAT32;
  std::vector<std::int64_t> shape;
  monitor_device device = kHost;
  std::vector<std::int64_t> strides;  // empty for row-major
  monitor_kind kind = MONITOR_GRADIENT;
  std::vector<std::int64_t> global_shape;  // these two are empty for a whole tensor
  std::vector<std::int64_t> shard_offset;
  monitor_role role = MONITOR_ROLE_AUTO;
};

// Nothing, a number, or a float or double in the memory of the step's device.
struct Value : monitor_value {
  Value() : monitor_value{} {}
  Value(double value) : monitor_value{MONITOR_VALUE_NUMBER, value, nullptr} {}
  static Value at(const float* where) { return {MONITOR_VALUE_FLOAT32_AT, where}; }
  static Value at(const double* where) { return {MONITOR_VALUE_FLOAT64_AT, where}; }

 private:
  Value(monitor_value_type kind, const void* where) : monitor_value{kind, 0, where} {}
};

struct Step {
  void* stream = nullptr;
  std::optional<std::int64_t> step;
  Value loss;
  Value loss_scale;
  Scaler* scaler = nullptr;
  std::vector<std::pair<std::string, Value>> scalars;
  Verdict* verdict = nullptr;
  double max_norm = 0;
  bool loss_is_scaled = false;
  bool loss_inferred = false;
  bool skips_overflow = false;
  monitor_reduce reduce = nullptr;
  void* reduce_context = nullptr;
};

struct Alert {
  std::int64_t step = 0;
  monitor_severity severity = MONITOR_WARNING;
  std::string rule;
  std::optional<std::string> tensor;
  double value = 0;
  std::string message;
  std::optional<std::int32_t> rank;
};

namespace detail {

// A monitor_alert_callback that keeps each alert in the std::deque<Alert> at `alerts`.
inline void keep_alert(const monitor_alert* alert, void* alerts) {
  static_cast<std::deque<Alert>*>(alerts)->push_back(
      {alert->step, static_cast<monitor_severity>(alert->severity), alert->rule,
       alert->tensor != nullptr ? std::optional<std::string>(alert->tensor) : std::nullopt, alert->value,
       alert->message, alert->rank >= 0 ? std::optional(alert->rank) : std::nullopt});
}

}  // namespace detail

class Run {
 public:
  explicit Run(const std::string& name, monitor_run_options options = {}) {
    options.size = sizeof(options);
    options.name = name.c_str();
    monitor_run* opened = nullptr;
    check(monitor_open(&options, &opened));
    run_.reset(opened);
  }

  [[nodiscard]] std::string id() const { return monitor_run_id(run_.get()); }

  void step(std::span<const Tensor> tensors, const Step& step = {}) {
    tensors_.clear();
    for (const Tensor& tensor : tensors) {
      tensors_.push_back({tensor.name.c_str(), tensor.data, tensor.device, tensor.dtype, tensor.kind,
                          static_cast<std::int32_t>(tensor.shape.size()), tensor.shape.data(),
                          per_axis(tensor, tensor.strides), per_axis(tensor, tensor.global_shape),
                          per_axis(tensor, tensor.shard_offset), tensor.role});
    }
    scalars_.clear();
    for (const auto& [name, value] : step.scalars) scalars_.push_back({name.c_str(), value});
    const monitor_step_info info{.size = sizeof(info),
                                 .tensors = tensors_.data(),
                                 .tensor_count = tensors_.size(),
                                 .stream = step.stream,
                                 .step = step.step ? &*step.step : nullptr,
                                 .loss = step.loss,
                                 .loss_scale = step.loss_scale,
                                 .scaler = step.scaler,
                                 .scalars = scalars_.data(),
                                 .scalar_count = scalars_.size(),
                                 .verdict = step.verdict,
                                 .max_norm = step.max_norm,
                                 .loss_is_scaled = step.loss_is_scaled,
                                 .loss_inferred = step.loss_inferred,
                                 .skips_overflow = step.skips_overflow,
                                 .reduce = step.reduce,
                                 .reduce_context = step.reduce_context};
    check(monitor_step(run_.get(), &info));
    hand_over_alerts();
  }

  // The callback runs as step(), deliver_alerts() and close() return. It may throw, and may use the run.
  void on_alert(std::function<void(const Alert&)> callback) {
    check(monitor_set_alert_callback(run_.get(), callback ? detail::keep_alert : nullptr,
                                     run_.get_deleter().alerts.get()));
    on_alert_ = std::move(callback);
  }

  void deliver_alerts() {
    check(monitor_deliver_alerts(run_.get()));
    hand_over_alerts();
  }

  void update_scaler() { check(monitor_update_scaler(run_.get())); }

  Verdict wait_verdict() {
    Verdict verdict{};
    check(monitor_wait_verdict(run_.get(), &verdict));
    return verdict;
  }

  void release(const void* data) { check(monitor_release(run_.get(), data)); }

  void set_ending(monitor_ending ending, const std::string& error = "") {
    check(monitor_set_ending(run_.get(), ending, error.c_str()));
    run_.get_deleter().has_ending = true;
  }

  // The destructor closes too, but cannot report unstored steps. It records an exception that destroys the
  // run.
  void close() {
    check(monitor_close(run_.release()));
    hand_over_alerts();
  }

 private:
  struct Close {
    Close()
        : exceptions_at_open(std::uncaught_exceptions()),
          has_ending(false),
          alerts(std::make_unique<std::deque<Alert>>()) {}
    void operator()(monitor_run* run) const {
      if (!has_ending && std::uncaught_exceptions() > exceptions_at_open) {
        monitor_set_ending(run, MONITOR_ENDING_EXCEPTION, nullptr);
      }
      monitor_close(run);
    }

    int exceptions_at_open;
    bool has_ending;
    std::unique_ptr<std::deque<Alert>> alerts;  // here, since closing may add to them
  };

  void hand_over_alerts() {
    while (on_alert_ && !run_.get_deleter().alerts->empty()) {
      const Alert alert = std::move(run_.get_deleter().alerts->front());
      run_.get_deleter().alerts->pop_front();
      const auto callback = on_alert_;  // it may replace itself
      callback(alert);
    }
  }

  static const std::int64_t* per_axis(const Tensor& tensor, const std::vector<std::int64_t>& values) {
    if (values.empty()) return nullptr;
    if (values.size() != tensor.shape.size()) {
      throw std::invalid_argument("tensor '" + tensor.name +
                                  "': strides, global_shape and shard_offset need one value for each axis");
    }
    return values.data();
  }

  std::unique_ptr<monitor_run, Close> run_;
  std::function<void(const Alert&)> on_alert_;
  std::vector<monitor_tensor> tensors_;
  std::vector<monitor_scalar> scalars_;
};

// Zeroed host memory that the daemon can scan.
template <typename T>
class HostBuffer {
 public:
  explicit HostBuffer(std::size_t count) : count_(count) {
    void* memory = nullptr;
    check(monitor_host_alloc(count * sizeof(T), &memory));
    data_.reset(static_cast<T*>(memory));
  }

  [[nodiscard]] T* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + count_; }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* memory) const { monitor_host_free(memory); }
  };

  std::unique_ptr<T, Free> data_;
  std::size_t count_;
};

}  // namespace monitor
