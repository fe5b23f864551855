// Runs reductions on either back end and holds them to the reference.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "kernels/api/reductions.hpp"
#include "tests/kernels/batch.hpp"
#include "tests/kernels/platform.hpp"
#include "tests/kernels/reference.hpp"

namespace monitor::test {

// A copy on the platform that ends with the tensor's last byte, so that a sanitizer sees any read past it.
kernels::TensorView place(Platform& platform, const kernels::TensorView& on_host);

template <typename T>
std::span<T> allocate(Platform& platform, std::size_t count) {
  return {reinterpret_cast<T*>(platform.allocate(count * sizeof(T)).data()), count};
}

template <typename T>
std::vector<T> fetch(Platform& platform, std::span<T> there) {
  std::vector<T> here(there.size());
  platform.copy(here.data(), there.data(), there.size_bytes());
  return here;
}

enum Figure { kMean, kVariance, kStd, kSkewness, kKurtosis, kMin, kMax, kFigureCount };
using Figures = std::array<Values, kFigureCount>;  // those not asked for are empty

struct Request {
  std::vector<Figure> figures{kMean, kVariance, kStd, kSkewness, kKurtosis, kMin, kMax};
  double correction = 0;
  kernels::DType dtype = kernels::DType::float64;
  int threads = 0;
};

// Room on the device for the figures of a request.
class FigureBuffers {
 public:
  FigureBuffers(Platform& platform, const kernels::Layout& shape, const Request& request);
  [[nodiscard]] Figures read() const;

  kernels::StatisticsOutputs outputs;

 private:
  Platform& platform_;
  Request request_;
};

struct Extremes {
  std::vector<std::int64_t> indices;
  std::vector<std::byte> values;
};

Figures figures_along(Platform& platform, const kernels::TensorView& view, const kernels::Axes& axes,
                      const Request& request = {});
Extremes search_along(Platform& platform, decltype(kernels::argmax)& search, const kernels::TensorView& view,
                      const kernels::Axes& axes);

// To the accuracy that is promised for the dtype.
void check_figures(const Figures& found, const kernels::TensorView& on_host, const kernels::Axes& axes,
                   double correction = 0);

// argmax, argmin, and the statistics by both of their passes.
void check_reductions(Platform& platform, const kernels::TensorView& on_host, const kernels::Axes& axes);

}  // namespace monitor::test
