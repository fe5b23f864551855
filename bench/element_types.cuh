#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/core/dtype.hpp"

namespace monitor::bench {

// Calls `function` with a value of the C++ type of `dtype`.
template <typename Function>
auto with_element_type(kernels::DType dtype, Function function) {
  if (dtype == kernels::DType::float32) return function(float{});
  if (dtype == kernels::DType::float16) return function(__half{});
  return function(__nv_bfloat16{});
}

}  // namespace monitor::bench
