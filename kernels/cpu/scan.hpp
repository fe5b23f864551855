// The full scan on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/core/scan.hpp"

namespace monitor::kernels::cpu {

// Results may differ in their last bits from one instruction set to another.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

// Owns the scratch memory of repeated scans. One thread uses it at a time.
class Scanner {
 public:
  // It uses the best instruction set of this CPU, up to `widest`.
  explicit Scanner(InstructionSet widest = InstructionSet::avx512);
  ~Scanner();
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  // Fills `output`, which holds at least bins_offset(inputs.size()) bytes; `threads` is as in a Context. The
  // bits do not depend on the threads, the tensors' addresses or the caller's floating-point mode.
  void scan(std::span<const ScanInput> inputs, std::span<std::byte> output, int threads = 0);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace monitor::kernels::cpu
