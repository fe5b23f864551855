// Borrowing any framework's tensors through DLPack.
#pragma once

#include <dlpack/dlpack.h>
#include <monitor/kernels/view.h>

#include <array>
#include <optional>
#include <span>
#include <string>

#include "libmonitor/python/binding/errors.hpp"

namespace monitor::python {

// What is known of one Python type. Entries are never freed.
struct Producer {
  nb::object framework;                    // a _frameworks.Framework; null when the type is no tensor
  const DLPackExchangeAPI* api = nullptr;  // the fast way, where the type has it
  bool has_memory = true;
  bool writable = true;
};

const Producer& producer_of(nb::handle object);

inline std::string name_of_type(nb::handle object) { return nb::inst_name(object).c_str(); }

// A function of libmonitor._frameworks.
nb::object helper(const char* name);

// How errors name a tensor.
struct Label {
  const char* role;
  const char* name = nullptr;
  std::optional<std::size_t> index;

  [[noreturn]] void refuse(nb::exception_type type, const std::string& cause) const;
};

struct Tensor {
  nb::object owner;  // keeps the memory; null for an absent tensor
  const Producer* producer = nullptr;
  void* data = nullptr;
  monitor_device device{};
  DLDataType element{kDLFloat, 32, 1};
  std::int32_t rank = 0;
  std::array<std::int64_t, MONITOR_MAX_RANK> shape;  // both are set up to the rank
  std::array<std::int64_t, MONITOR_MAX_RANK> strides;
  bool writable = true;
  // On a GPU: the values are ready in this stream's order. `stream_is_current` tells whether the framework's
  // later work, and its reuse of the memory, are in that order too.
  void* stream = nullptr;
  bool stream_is_current = true;

  [[nodiscard]] bool on_gpu() const { return device.type == MONITOR_CUDA; }
  [[nodiscard]] bool is_integral() const;
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::size_t bytes() const { return count() * element.bits / 8; }
  [[nodiscard]] std::optional<monitor_dtype> dtype() const;

  // Makes a complex tensor a real one with a last axis of two, and leaves others.
  void split_complex(const Label& label);

  // These refuse any dtype but the six. The views point into this object.
  [[nodiscard]] monitor_dtype checked_dtype(const Label& label) const;
  [[nodiscard]] monitor_view view(const Label& label) const;
  [[nodiscard]] monitor_mutable_view mutable_view(const Label& label) const;
  // The memory of a dense, writable tensor of exactly this size, whatever its dtype.
  [[nodiscard]] void* storage(std::size_t size, const Label& label) const;
};

inline bool same_device(monitor_device one, monitor_device other) {
  return one.type == other.type && one.index == other.index;
}

// Lives for one call, so that a framework is asked for its current stream once.
class Reader {
 public:
  // None gives an absent tensor. `convert` is asked for a stand-in when the object has no plain memory.
  // `tensor` is a new one; it is filled in place because copies would be a fifth of a step's work.
  void read(nb::handle object, const Label& label, nb::handle convert, Tensor& tensor);

  Tensor read(nb::handle object, const Label& label) {
    Tensor tensor;
    read(object, label, {}, tensor);
    return tensor;
  }

 private:
  bool describe(nb::handle object, const Producer& producer, const Label& label, Tensor& tensor);
  void describe_capsule(nb::handle object, const Label& label, Tensor& tensor);
  void find_stream(int device, Tensor& tensor);

  const Producer* stream_producer_ = nullptr;
  int stream_device_ = 0;
  std::optional<void*> stream_;
};

}  // namespace monitor::python
