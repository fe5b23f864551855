// Highway compiles this file once for each instruction set.
#include "kernels/cpu/reduce/panel.hpp"

#include "kernels/core/element.hpp"
#include "kernels/cpu/highway_options.hpp"

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/panel.cpp"
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace monitor::kernels::cpu::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, kLaneGroup> kDoubles;
constexpr std::size_t kStep = hn::MaxLanes(kDoubles);
using Doubles = hn::Vec<decltype(kDoubles)>;

template <DType kType>
void widen_as(const std::byte* first, std::int64_t stride, std::int64_t count, double* HWY_RESTRICT out) {
  const auto* bits = reinterpret_cast<const typename Element<kType>::Bits*>(first);
  if (stride == 1) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = Element<kType>::decode(bits[i]);
  } else {
    for (std::int64_t i = 0; i < count; ++i) out[i] = Element<kType>::decode(bits[i * stride]);
  }
}

void widen(const std::byte* first, DType dtype, std::int64_t stride, std::size_t count, double* out) {
  with_dtype(dtype, [](auto type) { return &widen_as<type()>; })(first, stride, count, out);
}

void find_ranges(const Panel& panel, Ranges& ranges) {
  for (std::size_t lane = 0; lane < panel.lanes; lane += kStep) {
    Doubles min = hn::LoadU(kDoubles, panel.values + lane);
    Doubles max = min;
    auto has_nan = hn::IsNaN(min);
    for (std::size_t row = 1; row < panel.rows; ++row) {
      const Doubles x = hn::LoadU(kDoubles, panel.values + row * panel.pitch + lane);
      min = hn::Min(min, x);
      max = hn::Max(max, x);
      has_nan = hn::Or(has_nan, hn::IsNaN(x));
    }
    hn::StoreU(hn::IfThenElse(has_nan, hn::NaN(kDoubles), min), kDoubles, &ranges.min[lane]);
    hn::StoreU(hn::IfThenElse(has_nan, hn::NaN(kDoubles), max), kDoubles, &ranges.max[lane]);
  }
}

template <bool kSmallest>
void find_bests_as(const Panel& panel, Bests& bests) {
  for (std::size_t lane = 0; lane < panel.lanes; lane += kStep) {
    Doubles best = hn::LoadU(kDoubles, panel.values + lane);
    Doubles best_row = hn::Zero(kDoubles);
    Doubles this_row = best_row;
    auto has_nan = hn::IsNaN(best);
    for (std::size_t row = 1; row < panel.rows; ++row) {
      const Doubles x = hn::LoadU(kDoubles, panel.values + row * panel.pitch + lane);
      this_row += hn::Set(kDoubles, 1);
      best_row = hn::IfThenElse(kSmallest ? hn::Lt(x, best) : hn::Gt(x, best), this_row, best_row);
      best = kSmallest ? hn::Min(best, x) : hn::Max(best, x);
      has_nan = hn::Or(has_nan, hn::IsNaN(x));
    }
    hn::StoreU(hn::IfThenElse(has_nan, hn::NaN(kDoubles), best), kDoubles, &bests.value[lane]);
    hn::StoreU(hn::IfThenZeroElse(has_nan, best_row), kDoubles, &bests.row[lane]);
  }
}

void find_bests(const Panel& panel, bool smallest, Bests& bests) {
  (smallest ? find_bests_as<true> : find_bests_as<false>)(panel, bests);
}

// `count` is not 0. The last vector overlaps those before it.
template <bool kSmallest, typename Real, typename Tag>
std::size_t find_best_by(Tag tag, const Real* values, std::size_t count) {
  constexpr std::size_t kLanes = hn::MaxLanes(Tag());
  const auto load = [&](std::size_t place)
                        HWY_ATTR { return hn::LoadU(tag, values + std::min(place, count - kLanes)); };
  const auto better = [](auto a, auto b) HWY_ATTR { return kSmallest ? hn::Min(a, b) : hn::Max(a, b); };
  auto best = load(0);
  auto has_nan = hn::IsNaN(best);
  for (std::size_t place = 0; place < count; place += 2 * kLanes) {
    const auto a = load(place);
    const auto b = load(place + kLanes);
    best = better(best, better(a, b));
    has_nan = hn::Or(has_nan, hn::IsEitherNaN(a, b));
  }
  best = !hn::AllFalse(tag, has_nan) ? hn::NaN(tag)
         : kSmallest                 ? hn::MinOfLanes(tag, best)
                                     : hn::MaxOfLanes(tag, best);
  for (std::size_t place = 0; place < count; place += kLanes) {
    const auto x = load(place);
    const auto found = hn::Or(hn::Eq(x, best), hn::IsNaN(x));
    if (!hn::AllFalse(tag, found))
      return std::min(place, count - kLanes) + hn::FindKnownFirstTrue(tag, found);
  }
  return 0;  // another thread has changed the values
}

template <typename Real>
std::size_t find_best(const Real* values, std::size_t count, bool smallest) {
  const auto by = [&](auto tag) HWY_ATTR {
    return smallest ? find_best_by<true>(tag, values, count) : find_best_by<false>(tag, values, count);
  };
  constexpr hn::ScalableTag<Real> kWhole;
  return count >= hn::MaxLanes(kWhole) ? by(kWhole) : by(hn::CappedTag<Real, 1>());
}

template <int kOrder>
void sum_powers(const Panel& panel, LaneSums& sums) {
  for (std::size_t lane = 0; lane < panel.lanes; lane += kStep) {
    const Doubles scale = hn::LoadU(kDoubles, &sums.scale[lane]);
    const Doubles origin = hn::LoadU(kDoubles, &sums.origin[lane]);
    Doubles s1 = hn::Zero(kDoubles);
    Doubles s2 = s1;
    Doubles s3 = s1;
    Doubles s4 = s1;
    for (std::size_t row = 0; row < panel.rows; ++row) {
      const Doubles d =
          hn::MulSub(hn::LoadU(kDoubles, panel.values + row * panel.pitch + lane), scale, origin);
      s1 += d;
      s2 = hn::MulAdd(d, d, s2);
      if constexpr (kOrder > 2) {
        const Doubles d2 = d * d;
        s3 = hn::MulAdd(d2, d, s3);
        s4 = hn::MulAdd(d2, d2, s4);
      }
    }
    hn::StoreU(s1, kDoubles, &sums.s1[lane]);
    hn::StoreU(s2, kDoubles, &sums.s2[lane]);
    hn::StoreU(s3, kDoubles, &sums.s3[lane]);
    hn::StoreU(s4, kDoubles, &sums.s4[lane]);
  }
}

constexpr PanelLoops kLoops{widen,         find_ranges,  find_bests, find_best<float>, find_best<double>,
                            sum_powers<2>, sum_powers<4>};

}  // namespace
}  // namespace monitor::kernels::cpu::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace monitor::kernels::cpu::reduce {

const PanelLoops& panel_loops() {
#if HWY_TARGETS & HWY_AVX3
  if (__builtin_cpu_supports("x86-64-v4")) return N_AVX3::kLoops;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("x86-64-v3")) return N_AVX2::kLoops;
#endif
  return HWY_STATIC_DISPATCH(kLoops);
}

}  // namespace monitor::kernels::cpu::reduce
#endif
