// The parameter shapes of well-known models, laid out in one buffer as a caching allocator would.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/core/scan.hpp"

namespace monitor::bench {

struct GradientSet {
  std::string name;
  kernels::DType dtype;
  std::vector<std::int64_t> counts;
  std::size_t rounding = std::size_t{2} << 20;  // of the buffer's size; PyTorch's allocator does the same

  // Where each tensor starts, and last where they end.
  [[nodiscard]] std::vector<std::size_t> offsets() const;
  [[nodiscard]] std::size_t bytes() const { return offsets().back(); }
  [[nodiscard]] std::size_t buffer_bytes() const { return (bytes() + rounding - 1) / rounding * rounding; }
  [[nodiscard]] std::vector<kernels::ScanInput> inputs(const std::byte* buffer) const;
};

GradientSet resnet50();
GradientSet gpt2();
GradientSet llama_1b(kernels::DType dtype = kernels::DType::bfloat16);
GradientSet llama_8b();

// "name:count count ...", for a script that makes the same tensors in PyTorch.
void print_counts(const GradientSet& set);

inline double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace monitor::bench
