// Element-wise expressions over tensors, or over lists of them. Writing one computes nothing: see assign.hpp.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

#include "kernels/core/formula.hpp"

namespace monitor::kernels {

// A list is borrowed, so a temporary container is not one.
template <typename List, typename View>
concept ListOf = std::ranges::contiguous_range<List> && std::ranges::borrowed_range<List> &&
                 std::same_as<std::ranges::range_value_t<List>, View>;

// A tensor, or a list of them, in an expression.
class Operand {
 public:
  Operand() = default;
  explicit Operand(const TensorView& tensor) : tensor_(tensor) {}
  explicit Operand(std::span<const TensorView> list) : read_only_(list.data()), size_(list.size()) {}
  explicit Operand(std::span<const MutableView> list) : writable_(list.data()), size_(list.size()) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] TensorView operator[](std::size_t member) const {
    if (read_only_ != nullptr) return read_only_[member];
    return writable_ != nullptr ? static_cast<TensorView>(writable_[member]) : tensor_;
  }

  bool operator==(const Operand&) const = default;

 private:
  TensorView tensor_;
  const TensorView* read_only_ = nullptr;
  const MutableView* writable_ = nullptr;
  std::size_t size_ = 1;
};

template <typename Formula>
struct Expression {
  using Type = Formula;

  std::array<Operand, Formula::kTensors> tensors;
  std::array<Scalar, Formula::kScalars> scalars;
};

// An expression that can be assigned to.
struct Target : Expression<formula::TensorLeaf> {};

// lazy() makes an expression of a tensor, a list or a scalar. An operator does so for its other arguments.
inline Expression<formula::TensorLeaf> lazy(const TensorView& tensor) { return {{Operand(tensor)}, {}}; }
inline Target lazy(const MutableView& tensor) { return {lazy(static_cast<TensorView>(tensor))}; }
inline Expression<formula::ScalarLeaf> lazy(const Scalar& scalar) { return {{}, {scalar}}; }

template <ListOf<TensorView> List>
Expression<formula::TensorLeaf> lazy(List&& list) {
  return {{Operand(std::span<const TensorView>(list))}, {}};
}

template <ListOf<MutableView> List>
Target lazy(List&& list) {
  return {{{Operand(std::span<const MutableView>(list))}, {}}};
}

template <typename Formula>
Expression<Formula> lazy(const Expression<Formula>& expression) {
  return expression;
}

inline Target lazy(const Target& target) { return target; }

template <typename T>
concept Term = requires(T&& term) { lazy(std::forward<T>(term)); };

template <typename T>
concept Lazy = std::derived_from<std::remove_cvref_t<T>, Expression<typename std::remove_cvref_t<T>::Type>>;

// One argument must be an expression already, so that views and lists keep their own comparisons.
template <typename B, typename A>
concept PairsWith = (Lazy<A> || Lazy<B>) && Term<A> && Term<B>;

namespace formula {

template <typename Joined, typename... Formulas>
Expression<Joined> join(const Expression<Formulas>&... parts) {
  Expression<Joined> joined;
  Operand* next_tensor = joined.tensors.data();
  Scalar* next_scalar = joined.scalars.data();
  const auto append = [&](const auto& part) {
    for (const Operand& tensor : part.tensors) *next_tensor++ = tensor;
    for (const Scalar& scalar : part.scalars) *next_scalar++ = scalar;
  };
  (append(parts), ...);
  return joined;
}

template <Term T>
using Of = typename std::remove_cvref_t<decltype(lazy(std::declval<T>()))>::Type;

template <typename Operation, Term... Terms>
auto apply(Terms&&... terms) {
  return join<Apply<Operation, Of<Terms>...>, Of<Terms>...>(lazy(terms)...);
}

}  // namespace formula

template <typename A, PairsWith<A> B>
auto operator+(A&& a, B&& b) {
  return formula::apply<formula::Add>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator-(A&& a, B&& b) {
  return formula::apply<formula::Subtract>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator*(A&& a, B&& b) {
  return formula::apply<formula::Multiply>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator/(A&& a, B&& b) {
  return formula::apply<formula::Divide>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator<(A&& a, B&& b) {
  return formula::apply<formula::Less>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator<=(A&& a, B&& b) {
  return formula::apply<formula::LessOrEqual>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator>(A&& a, B&& b) {
  return b < a;
}
template <typename A, PairsWith<A> B>
auto operator>=(A&& a, B&& b) {
  return b <= a;
}
template <typename A, PairsWith<A> B>
auto operator==(A&& a, B&& b) {
  return formula::apply<formula::Equal>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator!=(A&& a, B&& b) {
  return formula::apply<formula::Not>(a == b);
}
template <typename A, PairsWith<A> B>
auto operator&&(A&& a, B&& b) {
  return formula::apply<formula::And>(a, b);
}
template <typename A, PairsWith<A> B>
auto operator||(A&& a, B&& b) {
  return formula::apply<formula::Or>(a, b);
}

auto operator-(const Lazy auto& a) { return formula::apply<formula::Negate>(a); }
auto operator!(const Lazy auto& a) { return formula::apply<formula::Not>(a); }
auto abs(const Lazy auto& a) { return formula::apply<formula::Abs>(a); }
auto sqrt(const Lazy auto& a) { return formula::apply<formula::Sqrt>(a); }
auto is_nan(const Lazy auto& a) { return formula::apply<formula::IsNan>(a); }
auto is_finite(const Lazy auto& a) { return formula::apply<formula::IsFinite>(a); }

// These three pass a NaN on.
auto minimum(Term auto&& a, Term auto&& b) { return formula::apply<formula::Minimum>(a, b); }
auto maximum(Term auto&& a, Term auto&& b) { return formula::apply<formula::Maximum>(a, b); }
auto clamp(Term auto&& a, Term auto&& low, Term auto&& high) { return minimum(maximum(a, low), high); }

// `a` where the condition is not 0, else `b`. A NaN on the other side does no harm.
auto select(Term auto&& condition, Term auto&& a, Term auto&& b) {
  return formula::apply<formula::Select>(condition, a, b);
}

// The value that a tensor of this dtype would hold. An assignment rounds to its target's dtype by itself.
template <DType kType>
auto cast(Term auto&& a) {
  return formula::apply<formula::Cast<kType>>(a);
}

}  // namespace monitor::kernels
