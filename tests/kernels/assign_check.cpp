#include "tests/kernels/assign_check.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace monitor::test {

using kernels::DType;
using kernels::MutableView;
using kernels::TensorView;

kernels::Flag new_flag(Platform& platform) { return {platform.put(0.5F), platform.device()}; }

double rounded(double value, DType dtype) { return decode(encode(value, dtype), dtype); }

Placed::Placed(Platform& platform, const Batch& batch)
    : platform_(platform),
      expected_(batch.memory().begin(), batch.memory().end()),
      memory_(platform.allocate(expected_.size()).data()),
      views_(batch.views()) {
  platform.copy(memory_, expected_.data(), expected_.size());
  for (const TensorView& view : views_) {
    const auto* data = static_cast<const std::byte*>(view.data);
    starts_.push_back(data != nullptr ? data - batch.memory().data() : 0);
  }
}

TensorView Placed::view_in(const std::byte* memory, std::size_t tensor) const {
  const TensorView& view = views_.at(tensor);
  return {view.data != nullptr ? memory + starts_[tensor] : nullptr, view.dtype, view.layout};
}

std::vector<MutableView> Placed::writable(std::size_t first, std::size_t step) const {
  std::vector<MutableView> list;
  for (std::size_t tensor = first; tensor < views_.size(); tensor += step) {
    const TensorView view = view_in(memory_, tensor);
    list.push_back({const_cast<void*>(view.data), view.dtype, view.layout, platform_.device()});
  }
  return list;
}

std::vector<TensorView> Placed::readable(std::size_t first, std::size_t step) const {
  const std::vector<MutableView> list = writable(first, step);
  return {list.begin(), list.end()};
}

Values Placed::expected(std::size_t tensor) const { return values_of(view_in(expected_.data(), tensor)); }

bool Placed::expect(std::size_t tensor, const Values& values) {
  const TensorView& view = views_.at(tensor);
  const int size = size_of(view.dtype);
  auto value = values.begin();
  bool non_finite = false;
  for_each_offset(view.layout, [&](std::int64_t offset) {
    const std::uint64_t bits = encode(*value++, view.dtype);
    std::memcpy(&expected_[starts_[tensor] + offset * size], &bits, size);
    non_finite |= !std::isfinite(decode(bits, view.dtype));
  });
  return non_finite;
}

// The product of two float32 values is exact in float64.
bool Placed::expect_scaled(std::size_t tensor, std::size_t source, double factor) {
  const bool wide = views_[tensor].dtype == DType::float64 || views_[source].dtype == DType::float64;
  const DType arithmetic = wide ? DType::float64 : DType::float32;
  factor = rounded(factor, arithmetic);
  Values values = expected(source);
  for (double& value : values) value = rounded(value * factor, arithmetic);
  return expect(tensor, values);
}

std::vector<std::byte> Placed::actual_bytes() const {
  std::vector<std::byte> bytes(expected_.size());
  platform_.copy(bytes.data(), memory_, bytes.size());
  return bytes;
}

Values Placed::actual(std::size_t tensor) const { return values_of(view_in(actual_bytes().data(), tensor)); }

void Placed::check() const {
  std::vector<std::byte> bytes = actual_bytes();
  for (std::size_t tensor = 0; tensor < views_.size() && bytes != expected_; ++tensor) {
    const DType dtype = views_[tensor].dtype;
    const int size = size_of(dtype);
    for_each_offset(views_[tensor].layout, [&](std::int64_t offset) {
      const std::ptrdiff_t at = starts_[tensor] + offset * size;
      std::uint64_t found = 0;
      std::uint64_t right = 0;
      std::memcpy(&found, &bytes[at], size);
      std::memcpy(&right, &expected_[at], size);
      if (found == right) return;
      if (!std::isnan(decode(found, dtype)) || !std::isnan(decode(right, dtype))) {
        FAIL("tensor " << tensor << " of " << name_of(dtype) << " has " << decode(found, dtype)
                       << " at offset " << offset << ", and not " << decode(right, dtype));
      }
      std::memcpy(&bytes[at], &right, size);
    });
  }
  const bool rest_is_untouched = bytes == expected_;
  REQUIRE(rest_is_untouched);
}

}  // namespace monitor::test
