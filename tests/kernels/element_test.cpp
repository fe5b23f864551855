// Elements' bits and values, against the tests' own decoder and encoder.
#include "kernels/core/element.hpp"

#include <bit>
#include <cmath>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "tests/kernels/reference.hpp"

namespace monitor::test {
namespace {

using namespace kernels;

constexpr std::array kNarrow{DType::float16, DType::bfloat16, DType::float8_e4m3, DType::float8_e5m2};

double decoded(std::uint64_t bits, DType dtype) {
  return with_dtype(dtype, [&](auto type) -> double { return Element<type()>::decode(bits); });
}

std::uint64_t encoded(float value, DType dtype) {
  return with_dtype(dtype, [&](auto type) -> std::uint64_t { return Element<type()>::encode(value); });
}

bool is_same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

TEST_CASE("every pattern of a narrow dtype decodes to its value") {
  for (const DType dtype : kNarrow) {
    std::vector<std::uint64_t> wrong;
    for (std::uint64_t bits = 0; bits >> 8 * size_of(dtype) == 0; ++bits) {
      if (!is_same(decoded(bits, dtype), decode(bits, dtype))) wrong.push_back(bits);
    }
    CAPTURE(name_of(dtype), wrong);
    CHECK(wrong.empty());
  }
}

TEST_CASE("encoding rounds to nearest and ties to even over all of float32's range") {
  for (const DType dtype : kNarrow) {
    std::vector<std::uint64_t> wrong;
    // Every value and every tie of these dtypes is a multiple of 2^12 in float32's bits.
    for (std::uint64_t tie = 0; tie >> 32 == 0; tie += 1 << 12) {
      for (const std::uint64_t bits : {tie - 1, tie, tie + 1}) {
        const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
        if (!is_same(decoded(encoded(value, dtype), dtype), decoded(encode(value, dtype), dtype)))
          wrong.push_back(bits);
      }
    }
    CAPTURE(name_of(dtype), wrong.size());
    CHECK(wrong.empty());
  }
}

}  // namespace
}  // namespace monitor::test
