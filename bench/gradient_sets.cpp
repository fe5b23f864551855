#include "bench/gradient_sets.hpp"

#include <iostream>

namespace monitor::bench {
namespace {

using kernels::DType;
using Counts = std::vector<std::int64_t>;

void append(Counts& counts, const Counts& more, int times = 1) {
  for (int time = 0; time < times; ++time) counts.append_range(more);
}

Counts llama(std::int64_t width, std::int64_t key_width, std::int64_t hidden, int layers, bool tied) {
  constexpr std::int64_t kVocabulary = 128256;
  Counts counts{kVocabulary * width};
  append(counts,
         {width * width, key_width * width, key_width * width, width * width, hidden * width, hidden * width,
          hidden * width, width, width},
         layers);
  counts.push_back(width);
  if (!tied) counts.push_back(kVocabulary * width);
  return counts;
}

}  // namespace

std::vector<std::size_t> GradientSet::offsets() const {
  constexpr std::size_t kAlignment = 512;
  std::vector<std::size_t> starts{0};
  for (const std::int64_t count : counts) {
    starts.push_back(starts.back() + (count * size_of(dtype) + kAlignment - 1) / kAlignment * kAlignment);
  }
  return starts;
}

std::vector<kernels::ScanInput> GradientSet::inputs(const std::byte* buffer) const {
  const auto starts = offsets();
  std::vector<kernels::ScanInput> list;
  list.reserve(counts.size());
  for (const std::int64_t& count : counts) {
    list.push_back({{buffer + starts[list.size()], dtype, kernels::Layout::row_major({&count, 1})}});
  }
  return list;
}

void print_counts(const GradientSet& set) {
  std::cout << set.name << ':';
  for (const std::int64_t count : set.counts) std::cout << count << ' ';
  std::cout << '\n';
}

GradientSet resnet50() {
  Counts counts;
  const auto convolution = [&](std::int64_t out, std::int64_t in, std::int64_t side) {
    append(counts, {out * in * side * side, out, out});  // with its batch norm
  };
  convolution(64, 3, 7);
  std::int64_t in = 64;
  std::int64_t width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      convolution(width, in, 1);
      convolution(width, width, 3);
      convolution(4 * width, width, 1);
      if (block == 0) convolution(4 * width, in, 1);
      in = 4 * width;
    }
    width *= 2;
  }
  append(counts, {1000 * in, 1000});
  return {"ResNet-50", DType::float32, counts};
}

GradientSet gpt2() {
  constexpr std::int64_t kWidth = 768;
  constexpr std::int64_t kSquare = kWidth * kWidth;
  Counts counts{50257 * kWidth, 1024 * kWidth};
  append(counts,
         {kWidth, kWidth, 3 * kSquare, 3 * kWidth, kSquare, kWidth, kWidth, kWidth, 4 * kSquare, 4 * kWidth,
          4 * kSquare, kWidth},
         12);
  append(counts, {kWidth, kWidth});
  return {"GPT-2 124M", DType::float32, counts};
}

GradientSet llama_1b(DType dtype) { return {"Llama 3.2 1B", dtype, llama(2048, 512, 8192, 16, true)}; }

GradientSet llama_8b() { return {"Llama 3 8B", DType::bfloat16, llama(4096, 1024, 14336, 32, false)}; }

}  // namespace monitor::bench
