// A batch that operations write, beside what it should become.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "kernels/core/scalar.hpp"
#include "tests/kernels/batch.hpp"
#include "tests/kernels/platform.hpp"
#include "tests/kernels/reference.hpp"

namespace monitor::test {

// It holds neither 0 nor 1 until something writes it.
kernels::Flag new_flag(Platform& platform);

double rounded(double value, kernels::DType dtype);

class Placed {
 public:
  Placed(Platform& platform, const Batch& batch);

  // Every `step`th tensor of the batch, on the platform.
  [[nodiscard]] std::vector<kernels::MutableView> writable(std::size_t first = 0, std::size_t step = 1) const;
  [[nodiscard]] std::vector<kernels::TensorView> readable(std::size_t first = 0, std::size_t step = 1) const;

  // What the tensor should hold, in row-major order: at first, the batch's values.
  [[nodiscard]] Values expected(std::size_t tensor) const;
  // Rounds to the tensor's dtype, and tells whether a value is then not finite.
  bool expect(std::size_t tensor, const Values& values);
  bool expect_scaled(std::size_t tensor, std::size_t source, double factor);

  // Every byte must be as expected, between the tensors too. Any NaN may stand for another.
  void check() const;
  [[nodiscard]] Values actual(std::size_t tensor) const;
  [[nodiscard]] std::vector<std::byte> actual_bytes() const;

 private:
  [[nodiscard]] kernels::TensorView view_in(const std::byte* memory, std::size_t tensor) const;

  Platform& platform_;
  std::vector<std::byte> expected_;
  std::byte* memory_;
  std::vector<kernels::TensorView> views_;
  std::vector<std::ptrdiff_t> starts_;
};

}  // namespace monitor::test
