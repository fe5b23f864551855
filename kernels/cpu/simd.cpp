// Highway compiles this file once for each instruction set. Its own dispatcher and its debug assertions
// live in libhwy, so neither is used.
#include "kernels/cpu/simd.hpp"

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE2 | HWY_AVX2 | HWY_AVX3))
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace monitor::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<double> kDoubles;
constexpr hn::ScalableTag<std::uint32_t> kWords;
constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
static_assert(kGroupElements % kLanes == 0);

using Floats = hn::Vec<decltype(kFloats)>;
using Doubles = hn::Vec<decltype(kDoubles)>;

class Counter {
 public:
  HWY_INLINE Counter() : lanes_(hn::Zero(kWords)) {}

  HWY_INLINE void add(hn::Mask<decltype(kFloats)> found) {
    lanes_ -= hn::VecFromMask(kWords, hn::RebindMask(kWords, found));
  }
  [[nodiscard]] HWY_INLINE std::size_t total() const { return hn::ReduceSum(kWords, lanes_); }

 private:
  hn::Vec<decltype(kWords)> lanes_;
};

template <typename Narrow>
void widen_from(const void* values, std::size_t count, float* out) {
  const hn::Rebind<Narrow, decltype(kFloats)> narrow;
  for (std::size_t i = 0; i < count; i += kLanes) {
    Floats x = hn::PromoteTo(kFloats, hn::LoadU(narrow, static_cast<const Narrow*>(values) + i));
    if constexpr (hwy::IsSame<Narrow, hwy::float16_t>() && HWY_TARGET == HWY_STATIC_TARGET) {
      // Without F16C, Highway reads float16's infinities and NaNs as numbers from 2^16 on.
      x = hn::IfThenElse(hn::Abs(x) >= hn::Set(kFloats, 0x1p16F), x | hn::Inf(kFloats), x);
    }
    hn::StoreU(x, kFloats, out + i);
  }
}

void widen(const void* values, DType dtype, std::size_t count, float* out) {
  if (dtype == DType::float16) {
    widen_from<hwy::float16_t>(values, count, out);
  } else {
    widen_from<hwy::bfloat16_t>(values, count, out);
  }
}

BlockSums sum(const float* values, std::size_t count, std::uint16_t* bins, Tally* tally) {
  const hn::Half<decltype(kFloats)> half;
  const hn::Rebind<std::uint16_t, decltype(kFloats)> shorts;
  const hn::RebindToSigned<decltype(kFloats)> integers;
  const float first = values[0];
  const Doubles origin = hn::Set(kDoubles, first);
  Floats min = hn::Set(kFloats, first);
  Floats max = min;
  Doubles l1 = hn::Zero(kDoubles);
  Doubles s1 = l1;
  Doubles s2 = l1;
  Doubles s3 = l1;
  Doubles s4 = l1;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Floats x = hn::LoadU(kFloats, values + i);
    if (tally != nullptr) tally->add_each({bins + i, kLanes});
    min = hn::Min(min, x);
    max = hn::Max(max, x);
    const auto is_zero = x == hn::Zero(kFloats);  // all ones, which gives kZeroBin
    const auto bin =
        hn::ShiftRight<32 - kBinBits>(hn::BitCast(kWords, x | hn::VecFromMask(kFloats, is_zero)));
    hn::StoreU(hn::DemoteTo(shorts, hn::BitCast(integers, bin)), shorts, bins + i);

    // The two halves are added first, so that each sum waits for one addition a turn.
    const Doubles low = hn::PromoteTo(kDoubles, hn::LoadU(half, values + i));
    const Doubles high = hn::PromoteTo(kDoubles, hn::LoadU(half, values + i + kLanes / 2));
    const Doubles a = low - origin;
    const Doubles b = high - origin;
    const Doubles a2 = a * a;
    const Doubles b2 = b * b;
    l1 += hn::Abs(low) + hn::Abs(high);
    s1 += a + b;
    s2 += a2 + b2;
    s3 = hn::MulAdd(a2, a, hn::MulAdd(b2, b, s3));
    s4 = hn::MulAdd(a2, a2, hn::MulAdd(b2, b2, s4));
  }
  return {.powers = {first, static_cast<double>(count), hn::ReduceSum(kDoubles, s1),
                     hn::ReduceSum(kDoubles, s2), hn::ReduceSum(kDoubles, s3), hn::ReduceSum(kDoubles, s4)},
          .l1_norm = hn::ReduceSum(kDoubles, l1),
          .min = hn::ReduceMin(kFloats, min),
          .max = hn::ReduceMax(kFloats, max)};
}

NonFiniteCounts replace_non_finite(const float* values, std::size_t count, float filler, float* out) {
  Counter nan;
  Counter pos_inf;
  Counter neg_inf;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Floats x = hn::LoadU(kFloats, values + i);
    nan.add(hn::IsNaN(x));
    pos_inf.add(x == hn::Inf(kFloats));
    neg_inf.add(x == hn::Neg(hn::Inf(kFloats)));
    hn::StoreU(hn::IfThenElse(hn::IsFinite(x), x, hn::Set(kFloats, filler)), kFloats, out + i);
  }
  return {nan.total(), pos_inf.total(), neg_inf.total()};
}

template <typename Test>
HWY_INLINE std::size_t find_if(const float* values, std::size_t count, const Test& test) {
  for (std::size_t i = 0; i < count; i += kLanes) {
    const auto lane = hn::FindFirstTrue(kFloats, test(hn::LoadU(kFloats, values + i)));
    if (lane >= 0) return i + lane;
  }
  return count;
}

std::size_t find(const float* values, std::size_t count, float wanted) {
  return find_if(values, count, [wanted](Floats x) HWY_ATTR { return x == hn::Set(kFloats, wanted); });
}

std::size_t find_finite(const float* values, std::size_t count) {
  return find_if(values, count, [](Floats x) HWY_ATTR { return hn::IsFinite(x); });
}

std::size_t find_non_finite(const float* values, std::size_t count) {
  return find_if(values, count, [](Floats x) HWY_ATTR { return hn::Not(hn::IsFinite(x)); });
}

constexpr Simd kSimd{widen, sum, replace_non_finite, find, find_finite, find_non_finite};

}  // namespace
}  // namespace monitor::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace monitor::kernels::cpu {

const Simd& simd_for([[maybe_unused]] InstructionSet widest) {
#if HWY_TARGETS & HWY_AVX3
  if (widest >= InstructionSet::avx512 && __builtin_cpu_supports("x86-64-v4")) return N_AVX3::kSimd;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (widest >= InstructionSet::avx2 && __builtin_cpu_supports("x86-64-v3")) return N_AVX2::kSimd;
#endif
  return HWY_STATIC_DISPATCH(kSimd);
}

}  // namespace monitor::kernels::cpu
#endif
