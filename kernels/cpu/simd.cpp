// Highway compiles this file once for each instruction set.
#include "kernels/cpu/simd.hpp"

#include "kernels/core/element.hpp"
#include "kernels/cpu/highway_options.hpp"

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace monitor::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real>
constexpr hn::ScalableTag<Real> kTag;
template <typename Real>
constexpr std::size_t kLanes = hn::MaxLanes(kTag<Real>);
template <typename Real>
using Vector = hn::Vec<hn::ScalableTag<Real>>;

static_assert(kLanes<float> <= kMaxLanes && kBlockElements % kMaxLanes == 0);

// A float32 sum of this many terms is within 1e-6 however they round.
constexpr std::size_t kTermsPerRun = 16;

template <typename Real>
class LaneSums {
 public:
  HWY_INLINE LaneSums() : l1_(hn::Zero(kTag<Real>)), s1_(l1_), s2_(l1_), s3_(l1_), s4_(l1_) {}

  HWY_INLINE void add(Vector<Real> x) {
    const Vector<Real> square = x * x;
    l1_ += hn::Abs(x);
    s1_ += x;
    s2_ += square;
    s3_ = hn::MulAdd(square, x, s3_);
    s4_ = hn::MulAdd(square, square, s4_);
  }

  HWY_INLINE void add_to(LaneSums<double>& total) const {
    total.l1_ += widened(l1_);
    total.s1_ += widened(s1_);
    total.s2_ += widened(s2_);
    total.s3_ += widened(s3_);
    total.s4_ += widened(s4_);
  }

  [[nodiscard]] HWY_INLINE BlockSums reduced(double origin, std::size_t count) const {
    return {{origin, static_cast<double>(count), hn::ReduceSum(kTag<Real>, s1_),
             hn::ReduceSum(kTag<Real>, s2_), hn::ReduceSum(kTag<Real>, s3_), hn::ReduceSum(kTag<Real>, s4_)},
            hn::ReduceSum(kTag<Real>, l1_)};
  }

 private:
  template <typename>
  friend class LaneSums;

  static HWY_INLINE Vector<double> widened(Vector<Real> sums) {
    if constexpr (std::is_same_v<Real, double>) {
      return sums;
    } else {
      return hn::PromoteLowerTo(kTag<double>, sums) + hn::PromoteUpperTo(kTag<double>, sums);
    }
  }

  Vector<Real> l1_, s1_, s2_, s3_, s4_;
};

HWY_INLINE void store_bins(Vector<float> x, std::uint32_t* bins) {
  const hn::RebindToUnsigned<hn::ScalableTag<float>> words;
  const auto is_zero = hn::RebindMask(words, x == hn::Zero(kTag<float>));
  const auto bin = hn::ShiftRight<32 - kBinBits>(hn::BitCast(words, x));
  hn::Store(hn::IfThenElse(is_zero, hn::Set(words, kZeroBin), bin), words, bins);
}

// Cut to three mantissa bits, a float64 cannot round up into the next bin on its way to float32.
HWY_INLINE void store_bins(Vector<double> x, std::uint32_t* bins) {
  const hn::RebindToUnsigned<hn::ScalableTag<double>> longs;
  const hn::Rebind<float, hn::ScalableTag<double>> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  const Vector<double> cut =
      hn::BitCast(kTag<double>, hn::BitCast(longs, x) & hn::Set(longs, ~std::uint64_t{0} << 49));
  const Vector<double> held =
      hn::Clamp(cut, hn::Set(kTag<double>, -0x1.Ep127), hn::Set(kTag<double>, 0x1.Ep127));
  // All ones is a NaN, whose bin is kZeroBin.
  const Vector<double> marked = held | hn::VecFromMask(kTag<double>, x == hn::Zero(kTag<double>));
  hn::Store(hn::ShiftRight<32 - kBinBits>(hn::BitCast(words, hn::DemoteTo(floats, marked))), words, bins);
}

template <typename Real>
HWY_INLINE hn::Mask<hn::ScalableTag<Real>> is_below_normal(Vector<Real> x) {
  return hn::Abs(x) < hn::Set(kTag<Real>, std::numeric_limits<Real>::min());
}

template <typename Real>
Survey survey(const Real* values, std::size_t count, Real scale, const Chores& given) {
  constexpr auto kReals = kTag<Real>;
  constexpr std::size_t kStep = kLanes<Real>;
  const Chores chores = given;
  const Vector<Real> factor = hn::Set(kReals, scale);
  Vector<Real> min = hn::Set(kReals, values[0]);
  Vector<Real> max = min;
  LaneSums<double> total;
  std::size_t below_normal = 0;

  const std::size_t whole = count / kStep * kStep;
  for (std::size_t i = 0; i < whole;) {
    LaneSums<Real> run;
    for (const std::size_t end = std::min(whole, i + kTermsPerRun * kStep); i < end; i += kStep) {
      __builtin_prefetch(reinterpret_cast<const void*>(chores.ahead + i * chores.ahead_step));
      const Vector<Real> x = hn::LoadU(kReals, values + i);
      if (chores.tally != nullptr) chores.tally->add_each({chores.bins + i, kStep});
      store_bins(x, chores.bins + i);
      min = hn::Min(min, x);
      max = hn::Max(max, x);
      run.add(x * factor);
      if constexpr (std::is_same_v<Real, double>)
        below_normal += hn::CountTrue(kReals, is_below_normal<Real>(x));
    }
    run.add_to(total);
  }

  if (const std::size_t rest = count - whole; rest > 0) {
    const auto present = hn::FirstN(kReals, rest);
    const Vector<Real> x = hn::LoadN(kReals, values + whole, rest);
    if (chores.tally != nullptr) chores.tally->add_each({chores.bins + whole, rest});
    store_bins(x, chores.bins + whole);
    min = hn::IfThenElse(present, hn::Min(min, x), min);
    max = hn::IfThenElse(present, hn::Max(max, x), max);
    LaneSums<Real> run;
    run.add(x * factor);
    run.add_to(total);
    if constexpr (std::is_same_v<Real, double>)
      below_normal += hn::CountTrue(kReals, hn::And(present, is_below_normal<Real>(x)));
  }
  return {total.reduced(0, count), hn::ReduceMin(kReals, min), hn::ReduceMax(kReals, max), below_normal};
}

template <typename Real>
BlockSums sum(const Real* values, std::size_t count, double scale, double origin) {
  constexpr auto kDoubles = kTag<double>;
  const hn::Rebind<Real, hn::ScalableTag<double>> reals;
  const auto framed = [&](hn::Vec<decltype(reals)> x) HWY_ATTR {
    if constexpr (std::is_same_v<Real, double>) {
      return hn::MulSub(x, hn::Set(kDoubles, scale), hn::Set(kDoubles, origin));
    } else {
      return hn::MulSub(hn::PromoteTo(kDoubles, x), hn::Set(kDoubles, scale), hn::Set(kDoubles, origin));
    }
  };
  LaneSums<double> sums;
  std::size_t i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) sums.add(framed(hn::LoadU(reals, values + i)));
  sums.add(
      hn::IfThenElseZero(hn::FirstN(kDoubles, count - i), framed(hn::LoadN(reals, values + i, count - i))));
  return sums.reduced(origin, count);
}

// A whole vector, or what is left of the values with zeros after it.
template <typename Real>
HWY_INLINE Vector<Real> load_up_to(const Real* values, std::size_t left) {
  return left >= kLanes<Real> ? hn::LoadU(kTag<Real>, values) : hn::LoadN(kTag<Real>, values, left);
}

template <typename Real>
NonFiniteCounts keep_finite(const Real* values, std::size_t count, Real* out) {
  constexpr auto kReals = kTag<Real>;
  NonFiniteCounts found;
  for (std::size_t i = 0; i < count; i += kLanes<Real>) {
    const Vector<Real> x = load_up_to(values + i, count - i);
    const auto finite = hn::IsFinite(x);
    hn::StoreU(hn::Compress(x, finite), kReals, out);
    out += hn::CountTrue(kReals, finite);
    found.nan += hn::CountTrue(kReals, hn::IsNaN(x));
    found.pos_inf += hn::CountTrue(kReals, x == hn::Inf(kReals));
    found.neg_inf += hn::CountTrue(kReals, x == hn::Neg(hn::Inf(kReals)));
  }
  return found;
}

template <typename Real, typename Test>
HWY_INLINE std::size_t find_if(const Real* values, std::size_t count, const Test& test) {
  for (std::size_t i = 0; i < count; i += kLanes<Real>) {
    const auto lane = hn::FindFirstTrue(kTag<Real>, test(load_up_to(values + i, count - i)));
    if (lane >= 0) return std::min(i + lane, count);
  }
  return count;
}

template <typename Real>
std::size_t find(const Real* values, std::size_t count, Real wanted) {
  return find_if(values, count,
                 [wanted](Vector<Real> x) HWY_ATTR { return x == hn::Set(kTag<Real>, wanted); });
}

template <typename Real>
std::size_t find_non_finite(const Real* values, std::size_t count) {
  return find_if(values, count, [](Vector<Real> x) HWY_ATTR { return hn::Not(hn::IsFinite(x)); });
}

// The same values as float16, which the CPU has an instruction to convert. float8_e4m3 comes 2^8 too small.
template <DType kType, typename Shorts>
HWY_INLINE hn::Vec<Shorts> load_as_float16(Shorts shorts, const typename Element<kType>::Bits* bits) {
  if constexpr (kType == DType::float16) {
    return hn::LoadU(shorts, bits);
  } else {
    const auto high =
        hn::ShiftLeft<8>(hn::PromoteTo(shorts, hn::LoadU(hn::Rebind<std::uint8_t, Shorts>(), bits)));
    if constexpr (kType == DType::float8_e5m2) return high;
    const auto magnitude = high & hn::Set(shorts, 0x7F00);
    const auto is_nan = hn::VecFromMask(shorts, magnitude == hn::Set(shorts, 0x7F00));
    return (high ^ magnitude) | hn::ShiftRight<1>(magnitude) | is_nan;
  }
}

template <DType kType>
void widen_from(const void* values, std::size_t count, float* out) {
  const auto* bits = static_cast<const Element<kType>::Bits*>(values);
  std::size_t i = 0;
  if constexpr (kType != DType::bfloat16 && HWY_TARGET != HWY_STATIC_TARGET) {
    const hn::Rebind<std::uint16_t, hn::ScalableTag<float>> shorts;
    const hn::Rebind<hwy::float16_t, decltype(shorts)> halves;
    for (; i + kLanes<float> <= count; i += kLanes<float>) {
      Vector<float> x =
          hn::PromoteTo(kTag<float>, hn::BitCast(halves, load_as_float16<kType>(shorts, bits + i)));
      if constexpr (kType == DType::float8_e4m3) x *= hn::Set(kTag<float>, 0x1p8F);
      hn::Store(x, kTag<float>, out + i);
    }
  }
  for (; i < count; ++i) out[i] = Element<kType>::decode(bits[i]);
}

void widen(const void* values, DType dtype, std::size_t count, float* out) {
  with_dtype(dtype, [&](auto type) {
    if constexpr (size_of(type()) < 4) widen_from<type()>(values, count, out);
  });
}

template <typename Real>
constexpr Loops<Real> kLoops{survey<Real>, sum<Real>, keep_finite<Real>, find<Real>, find_non_finite<Real>};

constexpr Simd kSimd{kLoops<float>, kLoops<double>, widen};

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
