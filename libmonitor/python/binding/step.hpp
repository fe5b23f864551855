// One step's arguments, from Python's objects to the C API's struct.
#pragma once

#include "libmonitor/python/binding/groups.hpp"
#include "libmonitor/python/binding/work.hpp"

namespace monitor::python {

// None stands for what is not given.
struct StepValues {
  nb::handle loss;
  nb::handle loss_scale;
  nb::handle scalars;
  std::optional<std::int64_t> step;
  nb::handle scaler = nb::none();
  nb::handle verdict = nb::none();
  double max_norm = 0;
  bool loss_is_scaled = false;
  bool loss_inferred = false;
  bool skips_overflow = false;
  nb::handle reduce = nb::none();
  nb::handle reduce_values = nb::none();
};

class Step {
 public:
  // A step with no tensor in memory stays on `last_device`.
  Step(Reader& reader, Members& members, const StepValues& values, monitor_device last_device);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  [[nodiscard]] monitor_step_info& info() { return info_; }
  [[nodiscard]] Work& work() { return work_; }
  void raise_reduce_error() const;

 private:
  static int reduce(void* context, double* values, std::size_t count, void* stream);
  void describe_tensors(const Members& members);
  void read_scalars(Members& members, nb::handle scalars);
  void* state(const Tensor& tensor, std::size_t bytes, const Label& label);

  const Tensor scaler_;
  const Tensor verdict_;
  const Tensor reduce_values_;
  const nb::handle reduce_;
  std::exception_ptr reduce_error_;
  const std::optional<std::int64_t> number_;
  Work work_;
  std::vector<monitor_tensor> tensors_;
  std::vector<monitor_scalar> scalars_;
  monitor_step_info info_{.size = sizeof(monitor_step_info)};
};

}  // namespace monitor::python
