// The hot loop: one block reads one segment into its counts, its warps' extremes and its threads' sums.
#pragma once

#include "kernels/cuda/scan_extremes.cuh"
#include "kernels/cuda/scan_sums.cuh"

namespace monitor::kernels::cuda {

// Returns them. Missing elements are zeros, so they are not among them.
template <DType kType>
__device__ auto count_non_finite(const Elements<kType>& elements) {
  using One = Element<kType>;
  constexpr auto kFirst = One::kFirstNonFinite;
  const auto count = [&](One::Bits bits, int copies) {
    if (copies > 0) count_copies<kType>(bits, copies);
  };
  const auto bad = elements.matching(kFirst, kFirst);
  const auto infinite = One::kFormat.has_infinity ? elements.matching(kFirst, One::kMagnitude) : 0;
  count(One::kMagnitude, count_of(bad & ~infinite));
  if (infinite != 0) {
    const auto negative = elements.matching(One::kSign, One::kSign);
    count(kFirst, count_of(infinite & ~negative));
    count(kFirst | One::kSign, count_of(infinite & negative));
  }
  return bad;
}

// Returns the range of the `good` elements, and overwrites the others with its origin, where they add
// nothing to any sum. They will be counted, so that is taken back here.
template <DType kType>
__device__ auto keep_only(typename Elements<kType>::Mask good, Elements<kType>& elements) {
  using One = Element<kType>;
  constexpr typename One::Bits kLargest = One::kFirstNonFinite - 1;
  Range<typename One::Real> range;
  std::uint64_t others = ~good;
  // Zeros will do where the others lie on both sides. If not, the largest value shows their minimum and its
  // negative their maximum.
  typename One::Bits filling = 0;
#pragma unroll 1
  for (int round = 0;; ++round) {
    asm volatile("" : "+l"(others));  // or the compiler would keep a register for each bit
    elements.fill(others, filling);
    if (round == 3) break;
    const auto filled = elements.range();
    range = {round == 2 ? range.min : filled.min, filled.max};
    if (round == 0 && range.min < 0 && range.max > 0) break;
    filling = round == 0 ? kLargest : round == 1 ? kLargest | One::kSign : One::encode(range.origin());
  }
  count_copies<kType>(filling, count_of(good) - Elements<kType>::kCount);
  return range;
}

// choose() gives the lane's non-finite elements, of which the warp has some.
template <DType kType, typename Choose>
__device__ void find_first_non_finite(std::uint32_t chunk, Choose choose) {
  std::uint64_t& first = warp_summary().first_non_finite;
  if (!__all_sync(~0U, may_precede(chunk, first))) return;
  const auto bad = choose();
  const std::uint64_t index = __all_sync(~0U, block_task().in_order) ? lowest_ordinal<kType>(chunk, bad)
                                                                     : lowest_walked_index<kType>(chunk, bad);
  store_index(first, std::min(first, index));
}

// For a chunk that is ragged or not finite. Makes `range` that of the lane's finite elements, and returns
// those that are left to add.
template <DType kType, typename Real>
__device__ auto drop_others(std::uint32_t chunk, Elements<kType>& elements,
                            typename Elements<kType>::Mask present, Range<Real>& range) {
  using E = Elements<kType>;
  using One = E::One;
  const bool finite = __all_sync(~0U, range.is_finite());
  auto good = present;
  if constexpr (E::kSize == 1) {  // whose NaNs are counted like any byte, so the missing ones become NaNs too
    if (!finite) {
      find_first_non_finite<kType>(
          chunk, [&] { return elements.matching(One::kFirstNonFinite, One::kFirstNonFinite); });
    }
    if (present != E::kAll && present != 0) {
      elements.fill(~present, One::kMagnitude);
      count_copies<kType>(One::kMagnitude, count_of(present) - E::kCount);
    }
    range = present == 0 ? Range<Real>{} : elements.finite_range();
  } else {
    if (!finite) {
      const auto bad = count_non_finite(elements);
      good &= ~bad;
      __syncwarp();
      find_first_non_finite<kType>(chunk, [&] { return bad; });
    }
    if (good != E::kAll) range = good == 0 ? Range<Real>{} : keep_only(good, elements);
  }
  __syncwarp();
  return good;
}

// Frees the registers of `sums` while rare work runs. Left to itself, the compiler would keep them in local
// memory for the common work too, and there each store costs as much as reading 256 bytes of a tensor.
template <DType kType, typename Work>
__device__ void with_sums_parked(Sums& sums, Work work) {
  if constexpr (size_of(kType) == 1) {  // which has none
    work();
  } else {
    double words[kSumsWords];
    memcpy(words, &sums, sizeof(sums));
    const auto parked = [](int word)->volatile double& { return block().parked[word][threadIdx.x]; };
#pragma unroll
    for (int word = 0; word < kSumsWords; ++word) parked(word) = words[word];
    work();
#pragma unroll
    for (int word = 0; word < kSumsWords; ++word) words[word] = parked(word);
    memcpy(static_cast<void*>(&sums), words, sizeof(sums));
    if (kType != DType::float64) sums.moments.unit = 1;  // as it was, and so needs no register
  }
}

// One warp's way through its chunks of a segment.
template <DType kType>
class WarpScan {
 public:
  __device__ Sums scan() {
    const Segment& segment = block().segment;
    const std::byte* const start = lane_start<kType>();
    std::uint32_t run_end = 0;  // the chunks before it need only be loaded
#pragma unroll 1
    for (std::uint32_t chunk = uniform(segment.first_chunk + warp_index());; chunk += kBlockWarps) {
      if (chunk >= run_end) {
        if (chunk >= uniform(segment.end_chunk)) break;
        run_end = uniform(start_run(chunk));
      }
      E elements;
      auto present = E::kAll;
      if (chunk < run_end) {
        load_whole(start, chunk, elements);
      } else {
        with_sums_parked<kType>(sums_, [&] { present = load_ragged(chunk, elements); });
      }
      scan_chunk(chunk, elements, present);
    }
    if (lane_index() == 0) {
      warp_summary().min = best_.min;
      warp_summary().max = best_.max;
    }
    if constexpr (E::kSize == 1) return bin_byte_counts<kType>();
    return sums_;
  }

 private:
  using E = Elements<kType>;
  using Real = E::Real;
  using Mask = E::Mask;

  __device__ static std::uint32_t start_run(std::uint32_t chunk) {
    const std::uint32_t end = min(block().segment.end_chunk, end_of_whole_chunks<kType>(chunk));
    if (uniform(block_task().in_order) != 0) return end;
    return min(end, bound_next_chunks<kType>(chunk));
  }

  // Most chunks are whole, lie within the extremes so far, and need no frame, as the last one did.
  __device__ void scan_chunk(std::uint32_t chunk, E& elements, Mask present) {
    Range<Real> range = elements.range();
    const bool may_need_frame = kHasPlainSums<kType> && (framed_ || range.is_one_sided());
    int count = E::kCount;
    if (__any_sync(~0U, (present != E::kAll) | reaches(range, best_) | may_need_frame)) {
      count = look_closer(chunk, elements, present, range);
    }
    add(elements, count, range, best_, framed_, sums_);
    __syncwarp();
  }

  // Returns how many of the lane's elements are left to add.
  __device__ int look_closer(std::uint32_t chunk, E& elements, Mask good, Range<Real>& range) {
    if (__any_sync(~0U, good != E::kAll || !range.is_finite())) {
      with_sums_parked<kType>(sums_, [&] { good = drop_others(chunk, elements, good, range); });
    }
    if (__any_sync(~0U, range.min <= range.max && matters(range, best_))) {
      track(chunk, elements, good, range, best_, [&](Mask chosen) {
        if (uniform(block_task().in_order) != 0) return lowest_ordinal<kType>(chunk, chosen);
        std::uint64_t index = 0;
        with_sums_parked<kType>(sums_, [&] { index = lowest_walked_index<kType>(chunk, chosen); });
        return index;
      });
    }
    if (kHasPlainSums<kType>) framed_ = __any_sync(~0U, needs_frame(range, best_, sums_));
    elements.forget_decoded();
    return count_of(good);
  }

  bool framed_ = false;
  Range<Real> best_;
  Sums sums_;
};

}  // namespace monitor::kernels::cuda
