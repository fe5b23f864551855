#pragma once

#include <cstddef>
#include <span>

struct CUstream_st;  // what a cudaStream_t points to

namespace monitor::kernels {

// What an operation runs with. It runs where its tensors lie: on a GPU it is queued on `stream` and does not
// wait, and on the host it is done when it returns.
struct Context {
  CUstream_st* stream = nullptr;
  std::span<std::byte>
      scratch;      // on the tensors' device, aligned to 16 bytes, where an operation asks for it
  int threads = 0;  // on the host; 0 for as many as the process may run on, up to 16
};

}  // namespace monitor::kernels
