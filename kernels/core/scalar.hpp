// Single numbers that an operation reads or writes, where its tensors lie.
#pragma once

#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

// A number that the host knows now, or one that is read from memory when the operation runs.
struct Scalar {
  constexpr Scalar(double known = 0) : number(known) {}

  static Scalar at(const float* address, Device device) { return {address, DType::float32, device}; }
  static Scalar at(const double* address, Device device) { return {address, DType::float64, device}; }

  [[nodiscard]] MONITOR_HD double read() const {
    if (!in_memory) return number;
    return dtype == DType::float32 ? *static_cast<const float*>(address)
                                   : *static_cast<const double*>(address);
  }

  double number = 0;
  const void* address = nullptr;
  Device device;
  DType dtype = DType::float64;
  bool in_memory = false;

 private:
  Scalar(const void* where, DType type, Device owner)
      : address(where), device(owner), dtype(type), in_memory(true) {}
};

// Where a check leaves its answer: 1 for yes and 0 for no, as fused optimizers take it.
struct Flag {
  float* address = nullptr;
  Device device;
};

}  // namespace monitor::kernels
