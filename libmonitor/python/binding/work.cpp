#include "libmonitor/python/binding/work.hpp"

#include <monitor/device.h>

#include <algorithm>
#include <cstring>

namespace monitor::python {
namespace {

monitor_value number(nb::handle object, const Label& label) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) {
    const nb::python_error error;
    label.refuse(nb::exception_type::type_error, std::string("it is neither a number nor a tensor of one: ") +
                                                     nb::str(error.value()).c_str());
  }
  return {.type = MONITOR_VALUE_NUMBER, .number = value};
}

}  // namespace

void Work::add(const Tensor& tensor) {
  if (!tensor.owner.is_valid() || !same_device(tensor.device, device_)) return;
  must_wait_ |= !tensor.stream_is_current;
  if (producer_ == nullptr) {
    producer_ = tensor.producer;
    stream_ = tensor.stream;
  } else if (tensor.stream != stream_ && !std::ranges::contains(other_streams_, tensor.stream)) {
    check(monitor_stream_follow(device_.index, stream_, tensor.stream));
    other_streams_.push_back(tensor.stream);
  }
}

monitor_value Work::value(nb::handle scalar, const Label& label) {
  if (scalar.is_none()) return {};
  const Producer& producer = producer_of(scalar);
  if (!producer.framework.is_valid()) return number(scalar, label);
  Tensor tensor = reader_.read(scalar, label);
  if (tensor.count() != 1) {
    label.refuse(nb::exception_type::value_error,
                 "it has " + std::to_string(tensor.count()) + " elements, and must have one");
  }
  if (tensor.element.code == kDLComplex) label.refuse(nb::exception_type::type_error, "it is complex");
  const auto is_wide = [&] { return tensor.dtype() == MONITOR_FLOAT32 || tensor.dtype() == MONITOR_FLOAT64; };
  if (tensor.on_gpu() && !same_device(tensor.device, device_)) return number(scalar.attr("item")(), label);
  if (!is_wide()) tensor = reader_.read(producer.framework.attr("widen")(scalar), label);
  if (!is_wide()) label.refuse(nb::exception_type::type_error, "it must be float32 or float64");

  const bool is_double = tensor.dtype() == MONITOR_FLOAT64;
  if (!tensor.on_gpu()) {
    return {.type = MONITOR_VALUE_NUMBER,
            .number = is_double ? *static_cast<const double*>(tensor.data)
                                : *static_cast<const float*>(tensor.data)};
  }
  add(tensor);
  owners_.push_back(tensor.owner);
  return {.type = is_double ? MONITOR_VALUE_FLOAT64_AT : MONITOR_VALUE_FLOAT32_AT, .address = tensor.data};
}

nb::object Work::empty(const nb::tuple& shape, const char* dtype) {
  return producer_->framework.attr("empty")(on_gpu() ? nb::cast(device_.index) : nb::none(), shape, dtype);
}

void* Work::scratch(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const Tensor tensor = reader_.read(empty(nb::make_tuple(bytes), "uint8"), {"the scratch memory"});
  owners_.push_back(tensor.owner);
  return tensor.data;
}

void Work::read(const void* from, std::size_t bytes, void* to_host) const {
  call_without_gil(monitor_stream_read, device_.index, stream_, from, bytes, to_host);
}

void Work::finish() const {
  for (void* other : other_streams_) check(monitor_stream_follow(device_.index, other, stream_));
  if (must_wait_) read(nullptr, 0, nullptr);
}

}  // namespace monitor::python
