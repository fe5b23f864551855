// Moving one tile between a tensor and a warp's slot in shared memory, where it lies decoded.
//
// Dtypes and layouts are chosen here, at run time and once for each tile, so that an expression is compiled
// once for all of them. A whole, aligned tile of a flat job moves as vectors, and any other element by
// element.
#pragma once

#include "kernels/core/element.hpp"
#include "kernels/cuda/strip.cuh"

namespace monitor::kernels::cuda {

// A lane computes kGroups groups of adjacent elements, each 16 bytes when decoded.
inline constexpr int kGroups = 4;
template <typename Real>
inline constexpr int kPerGroup = 16 / sizeof(Real);
template <typename Real>
inline constexpr int kPerLane = kGroups * kPerGroup<Real>;
static_assert(kPerLane<float> * kTileLanes == kTile<float> && kPerLane<double> * kTileLanes == kTile<double>);

template <typename T, typename Real = T>
struct alignas(sizeof(T) * kPerGroup<Real>) Group {
  T at[kPerGroup<Real>];
};

// The lane's group number `group` of a tile.
template <typename Real, typename T>
__device__ Group<T, Real>& group_of(T* tile, int group) {
  return reinterpret_cast<Group<T, Real>*>(tile)[group * kTileLanes + threadIdx.x % kTileLanes];
}

template <typename Real, typename Bits>
__device__ bool moves_as_vectors(const Patch& patch) {
  return patch.flat && patch.width == kTile<Real> &&
         reinterpret_cast<std::uintptr_t>(patch.data) % sizeof(Group<Bits, Real>) == 0;
}

// Where a strip's element lies in its slot. Rectangles are swizzled, so that a column spreads over the banks.
// The arithmetic does not mind, since all slots of a job are swizzled alike.
__device__ inline int place_of(const Patch& patch, const Strip& strip, int step) {
  const int number = strip.number + step * strip.number_stride;
  return number ^ (number >> kTileLanesLog2 & (patch.flat ? 0 : 15));
}

template <DType kType, typename Real>
__device__ void decode_groups(const Group<typename Element<kType>::Bits, Real> (&groups)[kGroups],
                              Real* slot) {
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    Group<Real> values;
    for (int i = 0; i < kPerGroup<Real>; ++i) values.at[i] = Element<kType>::decode(groups[group].at[i]);
    group_of<Real>(slot, group) = values;
  }
}

template <DType kType, typename Real>
__device__ void load_tile(const Patch& patch, Real* slot) {
  using E = Element<kType>;
  using Bits = typename E::Bits;
  if (moves_as_vectors<Real, Bits>(patch)) {
    Group<Bits, Real> groups[kGroups];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      groups[group] = group_of<Real>(in_global(reinterpret_cast<Bits*>(patch.data)), group);
    }
    decode_groups<kType>(groups, slot);
  } else {
    const Strip strip(patch, kTileLog2<Real>);
    Bits bits[kPerLane<Real>];
    strip.load(patch, bits);
#pragma unroll
    for (int step = 0; step < kPerLane<Real>; ++step)
      slot[place_of(patch, strip, step)] = E::decode(bits[step]);
  }
}

// Both ways to store tell whether a stored value is not finite, and with `keep` leave those values in the
// slot.
template <DType kType, typename Real>
__device__ bool store_vectors(const Patch& patch, const Group<Real> (&results)[kGroups], Real* slot,
                              bool keep) {
  using E = Element<kType>;
  bool non_finite = false;
  Group<typename E::Bits, Real> groups[kGroups];
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    for (int i = 0; i < kPerGroup<Real>; ++i) {
      groups[group].at[i] = encode_as<kType>(results[group].at[i]);
      non_finite |= E::overflows(results[group].at[i]);
    }
    group_of<Real>(in_global(reinterpret_cast<typename E::Bits*>(patch.data)), group) = groups[group];
  }
  if (keep) decode_groups<kType>(groups, slot);
  return non_finite;
}

// The results pass through the slot, since a strip's elements are not those that the lane has computed.
template <DType kType, typename Real>
__device__ bool store_strips(const Patch& patch, const Group<Real> (&results)[kGroups], Real* slot,
                             bool keep) {
  using E = Element<kType>;
  for (int group = 0; group < kGroups; ++group) group_of<Real>(slot, group) = results[group];
  __syncwarp();
  const Strip strip(patch, kTileLog2<Real>);
  auto* element = in_global(reinterpret_cast<typename E::Bits*>(patch.data)) + strip.offset;
  bool non_finite = false;
#pragma unroll 2
  for (int step = 0; step < strip.count; ++step, element += strip.stride) {
    Real& value = slot[place_of(patch, strip, step)];
    const typename E::Bits bits = encode_as<kType>(value);
    *element = bits;
    non_finite |= E::overflows(value);
    if (keep) value = E::decode(bits);
  }
  return non_finite;
}

// A pass in float32 has no float64 tensor, and so no code for one.
template <typename Real, typename Function>
__device__ void with_dtype_within(DType dtype, Function function) {
  with_dtype(dtype, [&](auto type) {
    if constexpr (size_of(type()) <= sizeof(Real)) function(type);
  });
}

template <typename Real>
__device__ void load_tile(const Patch& patch, Real* slot) {
  with_dtype_within<Real>(patch.dtype, [&](auto type) { load_tile<type()>(patch, slot); });
}

template <typename Real>
__device__ bool store_tile(const Patch& patch, const Group<Real> (&results)[kGroups], Real* slot, bool keep) {
  bool non_finite = false;
  with_dtype_within<Real>(patch.dtype, [&](auto type) {
    non_finite = moves_as_vectors<Real, typename Element<type()>::Bits>(patch)
                     ? store_vectors<type()>(patch, results, slot, keep)
                     : store_strips<type()>(patch, results, slot, keep);
  });
  return non_finite;
}

}  // namespace monitor::kernels::cuda
