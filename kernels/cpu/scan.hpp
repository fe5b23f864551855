// The full scan on the CPU.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "kernels/core/scan.hpp"

namespace monitor::kernels::cpu {

// Owns the threads and scratch memory of repeated scans. One thread uses it at a time.
class Scanner {
 public:
  // With 0, as many threads as the process may run on, up to 16. They start when a scan first needs them.
  explicit Scanner(int threads = 0);
  ~Scanner();
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  // Fills `output`, which holds at least bins_offset(inputs.size()) bytes. The figures do not depend on the
  // number of threads.
  void scan(std::span<const ScanInput> inputs, std::span<std::byte> output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace monitor::kernels::cpu
