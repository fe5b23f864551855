#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <tuple>

#include "kernels/core/dtype.hpp"

namespace monitor::bench {

// Calls `function` with a value of the C++ type of `dtype`.
template <typename Function>
auto with_element_type(kernels::DType dtype, Function function) {
  using Types = std::tuple<float, __half, __nv_bfloat16, double, __nv_fp8_e4m3, __nv_fp8_e5m2>;
  return with_dtype(dtype, [&](auto type) {
    return function(std::tuple_element_t<static_cast<std::size_t>(type()), Types>{});
  });
}

}  // namespace monitor::bench
