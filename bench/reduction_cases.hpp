// The inputs of the reductions' benchmark.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/core/tensor_view.hpp"

namespace monitor::bench {

enum class Fill { normal, constant, sparse, nan, rising, falling, large_mean, huge, subnormal };

struct ReductionCase {
  kernels::DType dtype;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> axes;
  std::string note;                   // what is special, other than the shape
  std::vector<std::int64_t> strides;  // none for row-major
  Fill fill = Fill::normal;
  std::int64_t offset = 0;  // in elements

  [[nodiscard]] kernels::TensorView view(const std::byte* memory, kernels::Device device) const;
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] std::string shape_text() const;
  [[nodiscard]] std::string axes_text() const;
};

std::vector<ReductionCase> target_cases();
std::vector<ReductionCase> sweep_cases();  // of about half a GiB each

void fill_values(std::span<std::byte> memory, kernels::DType dtype, Fill fill);

}  // namespace monitor::bench
