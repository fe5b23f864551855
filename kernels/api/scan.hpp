// The full scan: every figure and the histogram of each tensor of a list, in one pass.
//
//   ScanPlan plan(tensors);
//   plan.scan(output, {stream, scratch});                       // as often as the values change
//   ScanResults found = read_scan(output_on_host, plan.tensor_count());
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "kernels/core/context.hpp"
#include "kernels/core/scan.hpp"
#include "kernels/core/tensor_scan.hpp"

namespace monitor::kernels {

// Keeps the tensors' addresses and layouts, and owns no device memory. One thread uses it at a time. A bad
// argument throws std::invalid_argument before anything is written.
class ScanPlan {
 public:
  // The tensors share one device, which only an empty list has to name.
  explicit ScanPlan(std::span<const TensorView> tensors, std::optional<Device> device = {});
  explicit ScanPlan(std::span<const ScanInput> inputs, std::optional<Device> device = {});
  ~ScanPlan();
  ScanPlan(ScanPlan&&) noexcept;
  ScanPlan& operator=(ScanPlan&&) noexcept;

  [[nodiscard]] std::size_t tensor_count() const;
  [[nodiscard]] std::size_t scratch_bytes() const;  // 0 on the host

  // With room for every histogram, whatever the values, and with room for none. An output in between loses
  // whole histograms when it is full, and nothing else.
  [[nodiscard]] std::size_t output_bytes() const;
  [[nodiscard]] std::size_t least_output_bytes() const;

  // `output` is aligned to 8 bytes, and lies on the tensors' device or in pinned host memory.
  void scan(std::span<std::byte> output, const Context& context = {});

  // The two halves of scan(). Scratch memory that nothing else writes stays prepared, and each further scan
  // is then a single launch.
  void prepare(const Context& context);
  void scan_prepared(std::span<std::byte> output, const Context& context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace monitor::kernels
