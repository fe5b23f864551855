// Assignments on the host. Only the loop over a tile's decoded values is compiled with the expression.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "kernels/core/assign_pass.hpp"
#include "kernels/core/formula.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::kernels::cpu {

// `sources` holds the values of each of the formulas' tensors.
template <typename Real>
using Compute = std::function<void(int assignment, const Real* const* sources, Real* results, int count)>;

// Tells whether a value that it stored is not finite.
template <typename Real>
bool run_pass(const AssignPass& pass, int assignments, const Compute<Real>& compute, int threads);

template <typename Formula, typename Real>
void compute_tile(const Real* const* sources, const Real* __restrict uniforms, Real* __restrict results,
                  int count) {
  for (int element = 0; element < count; ++element) {
    results[element] = [&]<int... kTensor>(std::integer_sequence<int, kTensor...>) {
      const std::array<Real, Formula::kTensors> tensors{sources[kTensor][element]...};
      return Formula::value(tensors.data(), uniforms);
    }(std::make_integer_sequence<int, Formula::kTensors>());
  }
}

template <typename Program, typename Real>
bool assign(const AssignPass& pass, std::span<const Scalar> scalars, int threads) {
  const DefaultFloatMode float_mode;
  std::array<Real, Program::kScalars> uniforms{};
  Program::prepare(scalars.data(), uniforms.data());
  const auto compute = [&](int assignment, const Real* const* sources, Real* results, int count) {
    const auto compute_if = [&]<typename Part>(Part) {
      if (Part::kPlace != assignment) return;
      compute_tile<typename Part::Type>(sources + Part::kFirstTensor, uniforms.data() + Part::kFirstScalar,
                                        results, count);
    };
    Program::with_parts([&](auto... parts) { (compute_if(parts), ...); });
  };
  return run_pass<Real>(pass, Program::kSize, compute, threads);
}

}  // namespace monitor::kernels::cpu
