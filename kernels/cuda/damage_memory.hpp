// What the search for damage keeps on a GPU. It starts as zeros.
#pragma once

#include "kernels/core/damage_search.hpp"

namespace monitor::kernels::cuda {

struct Screened {
  Limit limit;
  // The rest is set when it is a suspect.
  Suspect suspect;
  const std::byte* data;
  const IndexedWalk* walk;  // null for a contiguous tensor
  DType dtype;
};

struct DamageMemory {
  // These three are zero between steps: the block that finishes a search last clears them.
  Suspects suspects;
  std::uint32_t finished_blocks;
  std::array<std::uint64_t, kSearchCells> cells;
  std::array<Outline, kMaxScreened> outlines;
  std::array<Screened, kMaxScreened> tensors;
};

}  // namespace monitor::kernels::cuda
