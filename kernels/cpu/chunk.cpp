// A block is summed about one of its own elements, so a mean that dwarfs the spread cancels nothing and a
// constant has no variance at all. Padding and non-finite elements are replaced by that same element: as
// "fillers" they add nothing to the power sums or the extremes, and are taken out of the other figures.
#include "kernels/cpu/chunk.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace monitor::kernels::cpu {
namespace {

std::uint32_t bin_of_value(double value) {
  return bin_of(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

// The elements side by side and padded: where they lie if they are so already, else copied to `buffer`.
template <typename T>
const T* gather(const TensorView& view, std::uint64_t first, std::size_t count, std::size_t padded,
                T* buffer) {
  const Layout& layout = view.layout;
  const auto* data = static_cast<const T*>(view.data);
  const std::uint64_t row = layout.shape[layout.rank - 1];
  const std::int64_t stride = layout.strides[layout.rank - 1];
  std::uint64_t column = first % row;
  if (stride == 1 && count == padded && column + count <= row) return data + layout.offset_of(first);

  for (std::size_t done = 0; done < count; column = 0) {
    const T* from = data + layout.offset_of(first + done);
    const auto run = static_cast<std::int64_t>(std::min<std::uint64_t>(row - column, count - done));
    for (std::int64_t i = 0; i < run; ++i) buffer[done++] = from[i * stride];
  }
  std::fill(buffer + count, buffer + padded, buffer[0]);
  return buffer;
}

}  // namespace

Partial ChunkScanner::scan(const TensorView& view, std::uint64_t begin, std::uint64_t end,
                           std::vector<BinCount>& bins) {
  const TensorView merged{view.data, view.dtype, view.layout.merged()};
  Partial partial{.count = end - begin};
  for (std::uint64_t index = begin; index < end; index += kBlockElements) {
    add(load(merged, index, std::min<std::uint64_t>(kBlockElements, end - index)), partial);
  }

  count_backlog();
  partial.zero_count = tally_.take(kZeroBin);
  const std::size_t first_bin = bins.size();
  tally_.drain(bin_of_value(std::max(std::abs(partial.min), std::abs(partial.max))), bins);
  for (const BinCount entry : std::span(bins).subspan(first_bin)) {
    if (is_subnormal_bin(entry.bin(), view.dtype)) partial.subnormal_count += entry.count();
  }
  return partial;
}

ChunkScanner::Block ChunkScanner::load(const TensorView& view, std::uint64_t first_index, std::size_t count) {
  const std::size_t padded = (count + kGroupElements - 1) / kGroupElements * kGroupElements;
  Block block{wide_.data(), count, padded, first_index};
  if (view.dtype == DType::float32) {
    block.values = gather(view, first_index, count, padded, wide_.data());
  } else {
    simd_.widen(gather(view, first_index, count, padded, narrow_.data()), view.dtype, padded, wide_.data());
  }
  return block;
}

void ChunkScanner::add(const Block& block, Partial& partial) {
  if (std::isfinite(block.values[0])) {
    const BlockSums sums = sum(block.values, block.padded);
    if (std::isfinite(sums.l1_norm)) {
      add_finite(block, sums, block.count, partial);
      return;
    }
  }
  add_damaged(block, partial);
}

void ChunkScanner::add_damaged(const Block& block, Partial& partial) {
  if (partial.first_non_finite == kNoIndex) {
    partial.first_non_finite = block.first_index + simd_.find_non_finite(block.values, block.padded);
  }
  const std::size_t first_finite = simd_.find_finite(block.values, block.padded);
  const float filler = first_finite < block.count ? block.values[first_finite] : 0;

  // The padding must not count as damage. A block that has any lies in wide_.
  std::fill(wide_.data() + block.count, wide_.data() + block.padded, filler);
  const NonFiniteCounts found = simd_.replace_non_finite(block.values, block.padded, filler, clean_.data());
  partial.nan_count += found.nan;
  partial.pos_inf_count += found.pos_inf;
  partial.neg_inf_count += found.neg_inf;

  const std::size_t finite_count = block.count - found.nan - found.pos_inf - found.neg_inf;
  if (finite_count == 0) return;
  add_finite(block, sum(clean_.data(), block.padded), finite_count, partial);
}

void ChunkScanner::add_finite(const Block& block, const BlockSums& sums, std::size_t finite_count,
                              Partial& partial) {
  // The element itself is kept, since -0 and +0 tie.
  const auto locate = [&](float wanted, double& value, std::uint64_t& index) {
    const std::size_t at = simd_.find(block.values, block.padded, wanted);
    value = at < block.count && wanted == 0 ? std::copysign(0.0F, block.values[at]) : wanted;
    index = block.first_index + at;
  };
  if (sums.min < partial.min) locate(sums.min, partial.min, partial.argmin);
  if (sums.max > partial.max) locate(sums.max, partial.max, partial.argmax);

  const double filler = sums.powers.origin;
  const std::size_t fillers = block.padded - finite_count;
  PowerSums powers = sums.powers;
  powers.count = static_cast<double>(finite_count);
  partial.moments = merge(partial.moments, Moments{powers});
  partial.l1_norm += sums.l1_norm - static_cast<double>(fillers) * std::abs(filler);
  if (sums.min == sums.max) {
    tally_.add(bins_[0], block.padded);
  } else {
    backlog_ = block.padded;
  }
  tally_.remove(filler == 0 ? kZeroBin : bin_of_value(filler), fillers);
}

BlockSums ChunkScanner::sum(const float* values, std::size_t count) {
  if (backlog_ != count) count_backlog();
  return simd_.sum(values, count, bins_.data(), std::exchange(backlog_, 0) > 0 ? &tally_ : nullptr);
}

void ChunkScanner::count_backlog() { tally_.add_each({bins_.data(), std::exchange(backlog_, 0)}); }

}  // namespace monitor::kernels::cpu
