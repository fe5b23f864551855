// The host or a GPU, so that one test body serves both back ends.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/core/context.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::test {

class Platform {
 public:
  virtual ~Platform() = default;

  [[nodiscard]] virtual kernels::Device device() const = 0;
  [[nodiscard]] virtual CUstream_st* stream()
      const = 0;  // on a GPU, one that the default stream does not order

  // Aligned to 256 bytes, and filled with kStale. It lives as long as the platform.
  virtual std::span<std::byte> allocate(std::size_t bytes) = 0;
  // Either way, after the work queued so far, and waits.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  // Gives a function that does the work: on a GPU, by launching a graph that is captured now.
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;

  static constexpr std::byte kStale{0xA5};

  kernels::Context context(std::size_t scratch_bytes = 0) { return {stream(), allocate(scratch_bytes)}; }

  // Single values that lie here.
  template <typename T>
  T* put(const T& value) {
    auto* address = reinterpret_cast<T*>(allocate(sizeof(T)).data());
    set(address, value);
    return address;
  }
  template <typename T>
  void set(T* address, const T& value) {
    copy(address, &value, sizeof(T));
  }
  template <typename T>
  T get(const T* address) {
    T value;
    copy(&value, address, sizeof(T));
    return value;
  }

  // Copies `memory` here, keeping its address modulo 256, and gives the views into it as views into the copy.
  std::vector<kernels::TensorView> place(std::span<const std::byte> memory,
                                         std::vector<kernels::TensorView> views);
  std::vector<std::byte> read(std::span<const std::byte> bytes);
};

std::unique_ptr<Platform> host_platform();
std::unique_ptr<Platform> gpu_platform();  // null where there is no GPU

}  // namespace monitor::test

// Defines the cases "NAME - Cpu" and "NAME - Gpu" with one body, which runs on `platform`.
#define PLATFORM_TEST(name, tags) \
  PLATFORM_TEST_WITH_BODY(name, tags, INTERNAL_CATCH_UNIQUE_NAME(platform_test_))
#define PLATFORM_TEST_WITH_BODY(name, tags, body)            \
  void body(Platform& platform);                             \
  TEST_CASE(name " - Cpu", tags) { body(*host_platform()); } \
  TEST_CASE(name " - Gpu", tags "[gpu]") {                   \
    const auto gpu = gpu_platform();                         \
    if (!gpu) SKIP("no GPU");                                \
    body(*gpu);                                              \
  }                                                          \
  void body(Platform& platform)
