#include "kernels/cpu/assign.hpp"

#include <algorithm>

#include "kernels/cpu/job_tasks.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr std::uint64_t kTilesPerTask = 256;

// Calls visit(stored bits, number in the tile), in a loop that vectorises where elements lie side by side.
template <DType kType, typename Visit>
void for_each_element(const Patch patch, Visit visit) {
  using Bits [[gnu::may_alias]] = typename Element<kType>::Bits;
  for (int y = 0; y < patch.height; ++y) {
    Bits* row = reinterpret_cast<Bits*>(patch.data) + y * patch.y_stride;
    const std::ptrdiff_t first = y << patch.pitch_log2;
    if (patch.x_stride == 1) {
      for (int x = 0; x < patch.width; ++x) visit(row + x, first + x);
    } else {
      for (int x = 0; x < patch.width; ++x) visit(row + x * patch.x_stride, first + x);
    }
  }
}

template <typename Real>
void load_values(const Patch& patch, Real* values) {
  with_dtype(patch.dtype, [&](auto type) {
    using E = Element<type()>;
    for_each_element<type()>(patch, [values](const auto* bits, std::ptrdiff_t at) {
      values[at] = static_cast<Real>(E::decode(*bits));
    });
  });
}

template <typename Real>
bool store_values(const Patch& patch, const Real* values) {
  return with_dtype(patch.dtype, [&](auto type) {
    constexpr DType kType = type();
    using E = Element<kType>;
    typename E::Bits largest = 0;
    for_each_element<kType>(patch, [values, &largest](auto* bits, std::ptrdiff_t at) {
      const typename E::Bits encoded = encode_as<kType>(values[at]);
      *bits = encoded;
      largest = std::max<typename E::Bits>(largest, encoded & E::kMagnitude);
    });
    return largest >= E::kFirstNonFinite;
  });
}

MONITOR_CLONED void load(const Patch& patch, float* values) { load_values(patch, values); }
MONITOR_CLONED bool store(const Patch& patch, const float* values) { return store_values(patch, values); }
void load(const Patch& patch, double* values) { load_values(patch, values); }
bool store(const Patch& patch, const double* values) { return store_values(patch, values); }

template <typename Real>
bool run_tiles(const Routing& routing, int assignments, const Compute<Real>& compute, const Job& job,
               std::uint64_t first, std::uint64_t end) {
  using Tile = std::array<Real, kTile<Real>>;
  alignas(64) std::array<Tile, kMaxSlots> slots;
  alignas(64) Tile results;
  // A narrow tile's gaps are computed too, and then ignored.
  if (!job.is_flat()) std::fill_n(slots.begin(), routing.slots, Tile{});
  std::array<const Real*, kMaxSources> sources{};
  std::ranges::transform(routing.sources, sources.begin(), [&](int slot) { return slots[slot].data(); });

  bool non_finite = false;
  for (std::uint64_t tile = first; tile < end; ++tile) {
    for (int slot = 0; slot < routing.slots; ++slot) {
      if ((routing.loaded >> slot & 1) != 0) load(job.patch(slot, tile), slots[slot].data());
    }
    for (int assignment = 0; assignment < assignments; ++assignment) {
      const int slot = routing.targets[assignment];
      const Patch patch = job.patch(slot, tile);
      compute(assignment, sources.data(), results.data(),
              ((patch.height - 1) << patch.pitch_log2) + patch.width);
      non_finite |= store(patch, results.data());
      if ((routing.read_again >> assignment & 1) != 0) load(patch, slots[slot].data());
    }
  }
  return non_finite;
}

}  // namespace

template <typename Real>
bool run_pass(const AssignPass& pass, int assignments, const Compute<Real>& compute, int threads) {
  return for_each_tile_range(pass.jobs, kTilesPerTask, threads, [&](const Job& job, auto first, auto end) {
    return run_tiles(pass.routing, assignments, compute, job, first, end);
  });
}

template bool run_pass(const AssignPass&, int, const Compute<float>&, int);
template bool run_pass(const AssignPass&, int, const Compute<double>&, int);

}  // namespace monitor::kernels::cpu
