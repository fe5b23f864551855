// One quick pass, the survey, is all that a block of ordinary gradients needs. A block whose mean exceeds its
// spread, or whose size comes as a surprise, is summed again with care.
#include "kernels/cpu/chunk.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/core/element.hpp"

namespace monitor::kernels::cpu {
namespace {

// A survey's fourth powers and their sums fit float32 while the largest scaled value is within these.
constexpr double kLeastScaled = 0x1p-20;
constexpr double kMostScaled = 0x1p28;
constexpr int kAimedExponent = 10;

float scale_for(float size) {
  const auto exponent = static_cast<int>(std::bit_cast<std::uint32_t>(size) >> 23 & 0xFF) - 127;
  return std::bit_cast<float>((std::min(kAimedExponent - exponent, 127) + 127) << 23);
}

// The elements side by side: where they lie if they are so already, else copied to `buffer`.
template <typename T>
const T* gather(const T* data, const Walk<1>& walk, std::uint64_t first, std::size_t count, T* buffer) {
  const std::uint64_t row = walk.axes[0].length.value;
  const std::int64_t stride = walk.axes[0].strides[0];
  std::uint64_t column = walk.axes[0].length.divide(first).remainder;
  if (stride == 1 && column + count <= row) return data + walk.offsets_of(first)[0];

  for (std::size_t done = 0; done < count; column = 0) {
    const T* from = data + walk.offsets_of(first + done)[0];
    const auto run = static_cast<std::int64_t>(std::min<std::uint64_t>(row - column, count - done));
    if (stride == 1) {
      std::copy_n(from, run, buffer + done);
    } else {
      for (std::int64_t i = 0; i < run; ++i) buffer[done + i] = from[i * stride];
    }
    done += run;
  }
  return buffer;
}

// Lowers `index` to the lowest of any element that find(values, count) matches, and gives that element.
// Indices rise along a row of the walk, so only the first match of each row can win.
template <typename Real, typename Find>
const Real* lower_index(const IndexedWalk& walk, std::span<const Real> values, std::uint64_t first_ordinal,
                        std::uint64_t& index, Find find) {
  const Divisor& row = walk.axes[0].length;
  const std::uint64_t last_ordinal = first_ordinal + values.size() - 1;
  const Real* winner = nullptr;
  for (std::size_t at = 0;
       at < values.size() && lowest_index_bound(walk, first_ordinal + at, last_ordinal) < index;) {
    at += find(values.data() + at, values.size() - at);
    if (at == values.size()) break;
    if (const std::uint64_t found = walk.offsets_of(first_ordinal + at)[kIndex]; found < index) {
      index = found;
      winner = &values[at];
    }
    at += row.value - row.divide(first_ordinal + at).remainder;
  }
  return winner;
}

double largest_of(double min, double max) { return std::max(std::abs(min), std::abs(max)); }

}  // namespace

Partial ChunkScanner::scan(const TensorView& view, std::uint64_t begin, std::uint64_t end,
                           std::vector<BinCount>& bins) {
  memory_ = Walk<1>::over({view.layout});
  indices_ = indexed_walk(view.layout);
  partial_ = {.count = end - begin};
  with_dtype(view.dtype, [&](auto type) { add_blocks<type()>(view.data, begin, end); });

  count_backlog();
  partial_.zero_count = tally_.take(kZeroBin);
  // Rounding to float32 can only raise the bin.
  const auto top = static_cast<float>(std::min(largest_of(partial_.min, partial_.max), 0x1.Ep127));
  tally_.drain(bin_of(std::bit_cast<std::uint32_t>(top)),
               partial_.count - partial_.non_finite_count() - partial_.zero_count, bins);
  if (view.dtype == DType::float64) {
    partial_.subnormal_count -= partial_.zero_count;
  } else {
    for (const BinCount entry : bins) {
      if (is_subnormal_bin(entry.bin(), view.dtype)) partial_.subnormal_count += entry.count();
    }
  }
  return partial_;
}

template <DType kType>
void ChunkScanner::add_blocks(const void* data, std::uint64_t begin, std::uint64_t end) {
  using Real = Element<kType>::Real;
  using Stored = std::conditional_t<size_of(kType) == sizeof(Real), Real, typename Element<kType>::Bits>;
  Real* loaded = std::get<Buffers<Real>>(buffers_).loaded.data();
  auto* buffer = std::is_same_v<Stored, Real> ? reinterpret_cast<Stored*>(loaded)
                                              : reinterpret_cast<Stored*>(narrow_.data());
  for (std::uint64_t ordinal = begin; ordinal < end; ordinal += kBlockElements) {
    const std::size_t count = std::min<std::uint64_t>(kBlockElements, end - ordinal);
    const Stored* stored = gather(static_cast<const Stored*>(data), memory_, ordinal, count, buffer);
    chores_.ahead = reinterpret_cast<std::uintptr_t>(stored == buffer ? stored : stored + count);
    chores_.ahead_step = sizeof(Stored);

    Block<Real> block{{loaded, count}, ordinal};
    if constexpr (std::is_same_v<Stored, Real>) {
      block.values = {stored, count};
    } else {
      simd_.widen(stored, kType, count, loaded);
    }
    if (ordinal == begin)
      scale_ = std::is_same_v<Real, float> && block.values[0] != 0 ? scale_for(block.values[0]) : 1;
    add(block);
  }
}

template <typename Real>
void ChunkScanner::add(const Block<Real>& block) {
  std::span<const Real> finite = block.values;
  Survey found = survey(finite);
  if (!std::isfinite(found.sums.l1_norm)) {
    finite = set_damage_aside(block);
    if (finite.empty()) return;
    found = survey(finite);
  }
  add_extremes(block, found);
  add_sums(finite, found);
  partial_.subnormal_count += found.below_normal;
  if (found.min == found.max) {
    tally_.add(bins_[0], finite.size());
  } else {
    backlog_ = finite.size();
  }
}

// Gives the finite elements.
template <typename Real>
std::span<const Real> ChunkScanner::set_damage_aside(const Block<Real>& block) {
  Real* finite = std::get<Buffers<Real>>(buffers_).finite.data();
  const NonFiniteCounts found = loops<Real>().keep_finite(block.values.data(), block.values.size(), finite);
  partial_.nan_count += found.nan;
  partial_.pos_inf_count += found.pos_inf;
  partial_.neg_inf_count += found.neg_inf;
  lower_index(indices_, block.values, block.first_ordinal, partial_.first_non_finite,
              loops<Real>().find_non_finite);
  return {finite, block.values.size() - found.nan - found.pos_inf - found.neg_inf};
}

template <typename Real>
Survey ChunkScanner::survey(std::span<const Real> values) {
  if (backlog_ != values.size()) count_backlog();
  chores_.bins = bins_.data();
  chores_.tally = std::exchange(backlog_, 0) > 0 ? &tally_ : nullptr;
  return loops<Real>().survey(values.data(), values.size(), scale_, chores_);
}

template <typename Real>
void ChunkScanner::add_extremes(const Block<Real>& block, const Survey& found) {
  // The element itself is kept, since -0 and +0 tie.
  const auto locate = [&](double wanted, double& value, std::uint64_t& index) {
    if (wanted != value) index = kNoIndex;
    const auto find = [&](const Real* values, std::size_t count) {
      return loops<Real>().find(values, count, static_cast<Real>(wanted));
    };
    if (const Real* winner = lower_index(indices_, block.values, block.first_ordinal, index, find)) {
      value = std::copysign(wanted, wanted == 0 ? *winner : wanted);
    }
  };
  if (found.min <= partial_.min) locate(found.min, partial_.min, partial_.argmin);
  if (found.max >= partial_.max) locate(found.max, partial_.max, partial_.argmax);
}

template <typename Real>
void ChunkScanner::add_sums(std::span<const Real> finite, const Survey& found) {
  const auto count = static_cast<double>(finite.size());
  const double largest = largest_of(found.min, found.max);
  const double unit = unit_for(largest);
  const PowerSums& quick = found.sums.powers;
  const bool in_range = std::is_same_v<Real, float>
                            ? largest * scale_ >= kLeastScaled && largest * scale_ <= kMostScaled
                            : unit == 1;

  Moments moments{.unit = unit};
  if (in_range && 2 * quick.s1 * quick.s1 <= count * quick.s2) {
    const double r = 1.0 / scale_;
    moments.sums = {0, count, quick.s1 * r, quick.s2 * r * r, quick.s3 * r * r * r, quick.s4 * r * r * r * r};
    partial_.l1_norm += found.sums.l1_norm * r;
  } else {
    // About the value nearest to zero, the norms add terms of one sign and a constant has no variance at all.
    const double origin = std::min(std::max(0.0, found.min), found.max);
    const double scale = inverse_of_unit(unit);
    const BlockSums sums = found.min == found.max
                               ? BlockSums{{origin * scale, count}}
                               : loops<Real>().sum(finite.data(), finite.size(), scale, origin * scale);
    moments.sums = sums.powers;
    partial_.l1_norm += sums.l1_norm * unit + count * std::abs(origin);
  }
  partial_.moments = merge(partial_.moments, moments);
  if (std::is_same_v<Real, float> && largest > 0) scale_ = scale_for(static_cast<float>(largest));
}

void ChunkScanner::count_backlog() { tally_.add_each({bins_.data(), std::exchange(backlog_, 0)}); }

}  // namespace monitor::kernels::cpu
