// The search for damaged rows and channels on the CPU.
#pragma once

#include <span>
#include <vector>

#include "kernels/core/damage_screen.hpp"
#include "kernels/core/scan.hpp"

namespace monitor::kernels::cpu {

// Keeps the limits of one run's tensors from step to step.
class DamageFinder {
 public:
  // Follows a scan of up to kMaxScreened `inputs` into `output`, which has kMaxDamageBytes of room
  // behind it. Returns how many bytes it has added to the used ones.
  std::size_t find(std::span<const ScanInput> inputs, std::span<std::byte> output);

 private:
  std::vector<Limit> limits_;
};

}  // namespace monitor::kernels::cpu
