// The device and stream of one call, and the order between that stream and its tensors'.
#pragma once

#include <vector>

#include "libmonitor/python/binding/tensor.hpp"

namespace monitor::python {

// The first tensor added gives the stream. Each call is: add the tensors, queue the work, finish.
class Work {
 public:
  Work(Reader& reader, monitor_device device) : reader_(reader), device_(device) {}

  [[nodiscard]] monitor_device device() const { return device_; }
  [[nodiscard]] bool on_gpu() const { return device_.type == MONITOR_CUDA; }
  [[nodiscard]] void* stream() const { return stream_; }
  [[nodiscard]] monitor_context context() const {
    return {.size = sizeof(monitor_context), .stream = stream_};
  }

  // Has the work wait for the tensor's stream. One that is absent, or on another device, changes nothing.
  void add(const Tensor& tensor);

  // None, a number, or a one-element tensor. One on this GPU is read in stream order, and any other at once.
  monitor_value value(nb::handle scalar, const Label& label);

  // A new array from the first tensor's framework, whose allocator knows the stream.
  nb::object empty(const nb::tuple& shape, const char* dtype);
  // Memory that lasts as long as this object.
  void* scratch(std::size_t bytes);

  // Waits for the work.
  void read(const void* from, std::size_t bytes, void* to_host) const;

  // Has the other streams wait for the work. The host waits where a framework's order is unknown, as JAX's
  // is: keeping its arrays instead would fail the next computation that donates one.
  void finish() const;

  // Those of the values and the scratch memory.
  std::vector<nb::object> take_owners() { return std::move(owners_); }

 private:
  Reader& reader_;
  monitor_device device_;
  const Producer* producer_ = nullptr;
  void* stream_ = nullptr;
  std::vector<void*> other_streams_;
  bool must_wait_ = false;
  std::vector<nb::object> owners_;
};

}  // namespace monitor::python
