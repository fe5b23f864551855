// The search for damaged rows and channels on a GPU. The scan screens each tensor as it finishes it. The
// search follows in stream order, either within the caller's next kernel (damage_search.cuh) or by itself.
#pragma once

#include <span>
#include <vector>

#include "kernels/cuda/damage_memory.hpp"
#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

inline constexpr unsigned kDamageThreads = 256;

// Keeps the limits of one run's tensors from step to step, on the current device. It goes with a Scanner that
// has the same inputs, of which there are at most kMaxScreened.
class DamageFinder {
 public:
  DamageFinder();

  void set_inputs(std::span<const ScanInput> inputs);

  // Queues the upload of the shapes, if they have changed or a graph may have changed them.
  void prepare(cudaStream_t stream, bool is_captured = false);

  // For a scan that a kernel with search_damage() follows.
  [[nodiscard]] DamageMemory* memory() const { return reinterpret_cast<DamageMemory*>(memory_.get()); }
  [[nodiscard]] Grid grid(cudaStream_t stream) const { return {blocks_, kDamageThreads, stream}; }

  // For a caller that waits for its scan. Once that has ended, search() launches nothing unless it has left
  // suspects, and waits for what it launches. It returns how many bytes it has added to the used ones.
  [[nodiscard]] Screen screen_with_alarm() const;
  std::size_t search(const ScanTarget& target, cudaStream_t stream);

 private:
  struct Mailbox {
    std::uint32_t alarm;
    std::size_t bytes;
  };

  [[nodiscard]] Mailbox& mailbox() const { return *reinterpret_cast<Mailbox*>(mailbox_.get()); }

  DeviceMemory memory_ = allocate_device(sizeof(DamageMemory));
  PinnedMemory mailbox_ = allocate_pinned(sizeof(Mailbox));
  unsigned blocks_;
  std::vector<Outline> outlines_;
  bool uploaded_ = false;
};

}  // namespace monitor::kernels::cuda
