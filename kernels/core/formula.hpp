// What an expression computes, as a type. Its tensors and scalars are numbered from left to right, and their
// values come in two arrays.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/core/element.hpp"
#include "kernels/core/jobs.hpp"
#include "kernels/core/scalar.hpp"

namespace monitor::kernels::formula {

// On a GPU these are never fused or approximated, so that it agrees with the host.
#ifdef __CUDA_ARCH__
#define MONITOR_ROUNDED(name, plain, ...) \
  if constexpr (sizeof(a) == 8) {         \
    return __d##name##_rn(__VA_ARGS__);   \
  } else {                                \
    return __f##name##_rn(__VA_ARGS__);   \
  }
#else
#define MONITOR_ROUNDED(name, plain, ...) return plain
#endif

// clang-format off
struct Add { template <typename R> MONITOR_HD static R of(R a, R b) { MONITOR_ROUNDED(add, a + b, a, b); } };
struct Multiply { template <typename R> MONITOR_HD static R of(R a, R b) { MONITOR_ROUNDED(mul, a * b, a, b); } };
struct Divide { template <typename R> MONITOR_HD static R of(R a, R b) { MONITOR_ROUNDED(div, a / b, a, b); } };
struct Sqrt { template <typename R> MONITOR_HD static R of(R a) { MONITOR_ROUNDED(sqrt, std::sqrt(a), a); } };
#undef MONITOR_ROUNDED

struct Subtract { template <typename R> MONITOR_HD static R of(R a, R b) { return Add::of(a, -b); } };
struct Negate { template <typename R> MONITOR_HD static R of(R a) { return -a; } };
struct Abs { template <typename R> MONITOR_HD static R of(R a) { return std::fabs(a); } };

// A condition is 1 or 0, and any value but 0 is true.
struct Less { template <typename R> MONITOR_HD static R of(R a, R b) { return a < b; } };
struct LessOrEqual { template <typename R> MONITOR_HD static R of(R a, R b) { return a <= b; } };
struct Equal { template <typename R> MONITOR_HD static R of(R a, R b) { return a == b; } };
struct Not { template <typename R> MONITOR_HD static R of(R a) { return a == 0; } };
struct And { template <typename R> MONITOR_HD static R of(R a, R b) { return a != 0 && b != 0; } };
struct Or { template <typename R> MONITOR_HD static R of(R a, R b) { return a != 0 || b != 0; } };
struct IsNan { template <typename R> MONITOR_HD static R of(R a) { return std::isnan(a); } };
struct IsFinite { template <typename R> MONITOR_HD static R of(R a) { return std::isfinite(a); } };
struct Select { template <typename R> MONITOR_HD static R of(R test, R a, R b) { return test != 0 ? a : b; } };

// A NaN on either side wins, as in NumPy.
struct Minimum { template <typename R> MONITOR_HD static R of(R a, R b) { return a <= b || std::isnan(a) ? a : b; } };
struct Maximum { template <typename R> MONITOR_HD static R of(R a, R b) { return a >= b || std::isnan(a) ? a : b; } };
// clang-format on

template <DType kType>
struct Cast {
  template <typename R>
  MONITOR_HD static R of(R a) {
    return static_cast<R>(Element<kType>::decode(encode_as<kType>(a)));
  }
};

// A formula has kTensors and kScalars, and
//   prepare(scalars, uniforms)   works out each part that names no tensor, once and in float64
//   value(tensors, uniforms)     gives the result for one element
struct TensorLeaf {
  static constexpr int kTensors = 1;
  static constexpr int kScalars = 0;

  template <typename Real>
  MONITOR_HD static void prepare(const Scalar* /*scalars*/, Real* /*uniforms*/) {}
  template <typename Real>
  MONITOR_HD static Real value(const Real* tensors, const Real* /*uniforms*/) {
    return *tensors;
  }
};

struct ScalarLeaf {
  static constexpr int kTensors = 0;
  static constexpr int kScalars = 1;

  MONITOR_HD static double exact(const Scalar* scalars) { return scalars->read(); }
  template <typename Real>
  MONITOR_HD static void prepare(const Scalar* scalars, Real* uniforms) {
    *uniforms = static_cast<Real>(exact(scalars));
  }
  template <typename Real>
  MONITOR_HD static Real value(const Real* /*tensors*/, const Real* uniforms) {
    return *uniforms;
  }
};

// A formula among others, with the numbers of its first tensor and scalar.
template <typename Formula, int kPlaceValue, int kFirstTensorValue, int kFirstScalarValue>
struct Part {
  static constexpr int kPlace = kPlaceValue;
  static constexpr int kFirstTensor = kFirstTensorValue;
  static constexpr int kFirstScalar = kFirstScalarValue;
  using Type = Formula;
};

template <typename... Formulas>
struct Sequence {
  static constexpr int kSize = sizeof...(Formulas);
  static constexpr int kTensors = (Formulas::kTensors + ...);
  static constexpr int kScalars = (Formulas::kScalars + ...);

  // Calls function(Part...).
  MONITOR_EITHER_SIDE
  template <typename Function>
  MONITOR_HD static auto with_parts(Function function) {
    return with_parts(function, std::make_integer_sequence<int, kSize>());
  }

  template <typename Real>
  MONITOR_HD static void prepare(const Scalar* scalars, Real* uniforms) {
    with_parts([=]<typename... P>(P...) {
      (P::Type::prepare(scalars + P::kFirstScalar, uniforms + P::kFirstScalar), ...);
    });
  }

 private:
  template <int kPlace, int... kCounts>
  static constexpr int kBefore = [] {
    int place = 0;
    int sum = 0;
    ((sum += place++ < kPlace ? kCounts : 0), ...);
    return sum;
  }();
  template <typename Formula, int kPlace>
  using PartAt =
      Part<Formula, kPlace, kBefore<kPlace, Formulas::kTensors...>, kBefore<kPlace, Formulas::kScalars...>>;

  MONITOR_EITHER_SIDE
  template <typename Function, int... kPlaces>
  MONITOR_HD static auto with_parts(Function function, std::integer_sequence<int, kPlaces...> /*places*/) {
    return function(PartAt<Formulas, kPlaces>{}...);
  }
};

template <typename Operation, typename... Arguments>
struct Apply {
  using Parts = Sequence<Arguments...>;
  static constexpr int kTensors = Parts::kTensors;
  static constexpr int kScalars = Parts::kScalars;

  MONITOR_HD static double exact(const Scalar* scalars) {
    return Parts::with_parts(
        [=]<typename... P>(P...) { return Operation::of(P::Type::exact(scalars + P::kFirstScalar)...); });
  }

  template <typename Real>
  MONITOR_HD static void prepare(const Scalar* scalars, Real* uniforms) {
    if constexpr (kTensors == 0) {
      *uniforms = static_cast<Real>(exact(scalars));
    } else {
      Parts::prepare(scalars, uniforms);
    }
  }

  template <typename Real>
  MONITOR_HD static Real value(const Real* tensors, const Real* uniforms) {
    if constexpr (kTensors == 0) {
      return *uniforms;
    } else {
      return Parts::with_parts([=]<typename... P>(P...) {
        return Operation::of(P::Type::value(tensors + P::kFirstTensor, uniforms + P::kFirstScalar)...);
      });
    }
  }
};

}  // namespace monitor::kernels::formula
