// Training on the CPU, in memory that the daemon can map.
#include <algorithm>
#include <cstddef>
#include <vector>

#include "examples/demo/loop.hpp"

namespace demo {
namespace {

class Cpu {
 public:
  using Half = _Float16;

  static monitor_device id() { return monitor::kHost; }
  static void* stream() { return nullptr; }

  template <typename T>
  T* allocate(std::size_t count) {
    return reinterpret_cast<T*>(buffers_.emplace_back(count * sizeof(T)).data());
  }

  template <typename T>
  T* upload(const T* values, std::size_t count) {
    T* copy = allocate<T>(count);
    std::copy_n(values, count, copy);
    return copy;
  }

  static std::vector<float> download(const float* values, std::size_t count) {
    return {values, values + count};
  }

  template <typename Body>
  static void for_each(int count, Body body) {
    for (int i = 0; i < count; ++i) body(i);
  }

 private:
  std::vector<monitor::HostBuffer<std::byte>> buffers_;
};

}  // namespace

void train_on_cpu(const Options& options) {
  Cpu cpu;
  train(cpu, options);
}

}  // namespace demo
