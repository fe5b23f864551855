#include "bench/reduction_cases.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "kernels/core/element.hpp"
#include "kernels/core/separated.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::bench {
namespace {

using kernels::DType;
using enum kernels::DType;

constexpr std::int64_t kMega = 1 << 20;

// `progress` runs from 0 to 1 through the memory.
double value_of(Fill fill, double normal, double progress, DType dtype) {
  switch (fill) {
    case Fill::constant:
      return 0.7;
    case Fill::sparse:
      return std::abs(normal) > 2.576 ? normal : 0;
    case Fill::nan:
      return NAN;
    case Fill::rising:
      return progress;
    case Fill::falling:
      return -progress;
    case Fill::large_mean:
      return 1e6 + normal;
    case Fill::huge:
      return normal / 4 / smallest_normal(dtype);
    case Fill::subnormal:
      return normal / 8 * smallest_normal(dtype);
    default:
      return normal;
  }
}

}  // namespace

kernels::TensorView ReductionCase::view(const std::byte* memory, kernels::Device device) const {
  kernels::Layout layout = kernels::Layout::row_major(shape);
  std::ranges::copy(strides, layout.strides.begin());
  return {memory + offset * size_of(dtype), dtype, layout, device};
}

std::size_t ReductionCase::memory_bytes() const {
  kernels::Layout layout = kernels::Layout::row_major(shape);
  std::ranges::copy(strides, layout.strides.begin());
  return offset * size_of(dtype) + byte_extent(layout, dtype)->end;
}

std::string ReductionCase::shape_text() const { return separated(shape, " x "); }
std::string ReductionCase::axes_text() const { return separated(axes, ", "); }

std::vector<ReductionCase> target_cases() {
  return {{bfloat16, {8192, 50257}, {1}},    {bfloat16, {8192, 50257}, {0}},
          {float32, {16384, 16384}, {1}},    {float32, {16384, 16384}, {0}},
          {float32, {16 * kMega, 16}, {1}},  {float32, {16 * kMega, 16}, {0}},
          {float16, {256, 256, 56, 56}, {1}}};
}

std::vector<ReductionCase> sweep_cases() {
  std::vector<ReductionCase> cases{
      {bfloat16, {256 * kMega}, {0}},
      {bfloat16, {256 * kMega - 1}, {0}, "odd offset", {}, Fill::normal, 1},
      {bfloat16, {256 * kMega}, {0}, "reversed", {-1}, Fill::normal, 256 * kMega - 1},
      {bfloat16, {128 * kMega}, {0}, "every other", {2}},
      {bfloat16, {16384, 16384}, {0, 1}, "transposed", {1, 16384}},
      {bfloat16, {16384, 16384}, {0, 1}, "transposed, constant", {1, 16384}, Fill::constant},
      {bfloat16, {65536, 4096}, {1}},
      {bfloat16, {65536, 4096}, {0}},
      {bfloat16, {349525, 768}, {1}},
      {bfloat16, {268435, 1001}, {1}},
      {bfloat16, {268435, 1001}, {0}},
      {bfloat16, {2 * kMega, 128}, {1}},
      {bfloat16, {8 * kMega, 33}, {1}},
      {bfloat16, {32 * kMega, 8}, {1}},
      {bfloat16, {8, 32 * kMega}, {0}},
      {bfloat16, {8, 32 * kMega}, {1}},
      {bfloat16, {85 * kMega, 3}, {0}},
      {float16, {320, 256, 56, 56}, {0, 2, 3}},
      {float16, {2560, 2048, 7, 7}, {0, 2, 3}},
      {float16, {2560, 2048, 7, 7}, {2, 3}},
      {float16, {2560, 2048, 7, 7}, {1}},
      {float16, {320, 256, 56, 56}, {1}, "channels last", {802816, 1, 14336, 256}},
      {float16, {320, 256, 56, 56}, {0, 2, 3}, "channels last", {802816, 1, 14336, 256}},
      {float16, {320, 256, 56, 56}, {0, 1, 2, 3}, "channels last", {802816, 1, 14336, 256}},
      {float16, {1792, 3, 224, 224}, {0, 1, 2, 3}, "channels last", {150528, 1, 672, 3}},
      {float32, {32 * kMega, 4}, {1}},
      {float32, {43 * kMega, 3}, {1}},
      {float32, {2, 64 * kMega}, {0}},
      {float32, {13 * kMega, 10}, {1}},
      {float32, {kMega, 24, 5}, {1}},
      {float32, {512, 512, 512}, {1}, "reversed axes", {1, 512, 262144}},
      {float32, {16384, 4, 512, 4}, {1, 3}}};
  for (const DType dtype : {float64, float8_e4m3, float8_e5m2}) {
    const std::int64_t rows = 32768 / size_of(dtype);
    cases.insert(cases.end(),
                 {{dtype, {rows, 16384}, {1}}, {dtype, {rows, 16384}, {0}}, {dtype, {rows, 16381}, {1}}});
  }
  constexpr std::array kFills{
      std::pair{Fill::constant, "constant"},  std::pair{Fill::sparse, "99% zeros"},
      std::pair{Fill::nan, "all NaN"},        std::pair{Fill::rising, "rising"},
      std::pair{Fill::falling, "falling"},    std::pair{Fill::large_mean, "large mean"},
      std::pair{Fill::huge, "near overflow"}, std::pair{Fill::subnormal, "subnormal"}};
  for (const auto& [fill, note] : kFills) {
    cases.push_back({bfloat16, {16384, 16381}, {1}, note, {}, fill});
    cases.push_back({float32, {8192, 16384}, {0}, note, {}, fill});
  }
  return cases;
}

void fill_values(std::span<std::byte> memory, DType dtype, Fill fill) {
  static const std::vector<float> normals = [] {
    std::vector<float> values(1 << 16);
    std::ranges::generate(values,
                          [engine = std::mt19937(), normal = std::normal_distribution<float>()]() mutable {
                            return normal(engine);
                          });
    return values;
  }();
  const std::size_t count = memory.size() / size_of(dtype);
  kernels::cpu::parallel_for(
      count / kMega + 1, kernels::cpu::thread_count(0), [&](std::size_t task, std::size_t) {
        with_dtype(dtype, [&](auto type) {
          using Element = kernels::Element<type()>;
          std::uint64_t state = task * 0x9E3779B97F4A7C15;
          for (std::size_t i = task * kMega; i < std::min(count, (task + 1) * kMega); ++i) {
            state = state * 6364136223846793005 + 1442695040888963407;
            const double value = value_of(fill, normals[state >> 48],
                                          static_cast<double>(i) / static_cast<double>(count), type());
            reinterpret_cast<typename Element::Bits*>(memory.data())[i] = Element::encode(value);
          }
        });
      });
}

}  // namespace monitor::bench
