// The scan's part in the search for damage. One thread screens a finished tensor while another waits for the
// atomic that reports it, so a healthy step takes no longer.
#pragma once

#include "kernels/cuda/damage_memory.hpp"
#include "kernels/cuda/scan_tables.hpp"

namespace monitor::kernels::cuda {

__device__ inline void screen_task(const ScanArguments& arguments, const Task& task, const Partial& partial) {
  DamageMemory* const memory = arguments.target.screen.memory;
  if (memory == nullptr) return;
  Screened& screened = memory->tensors[task.place];
  const Suspect suspect = Suspect::of(partial);
  Suspicion suspicion = screened.limit.screen(suspect, task.place, task.in_totals);
  if (suspicion == 0) return;

  screened.suspect = suspect;
  screened.data = task.data;
  screened.walk = task.dense && task.in_order ? nullptr : arguments.walks + task.walk;
  screened.dtype = task.dtype;
  if (std::uint32_t* alarm = arguments.target.screen.alarm) *alarm = 1;
  // Each place keeps the greater and passes on the lesser, which sorts them whatever the order of arrival.
#pragma unroll 1
  for (std::uint32_t rank = 0; rank < kMaxDamaged && suspicion != 0; ++rank) {
    auto* kept = reinterpret_cast<unsigned long long*>(&memory->suspects[rank]);
    suspicion = std::min<Suspicion>(suspicion, atomicMax(kept, suspicion));
  }
}

}  // namespace monitor::kernels::cuda
