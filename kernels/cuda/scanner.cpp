#include "kernels/cuda/scanner.hpp"

namespace monitor::kernels::cuda {

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "cannot use the stream");
  return status != cudaStreamCaptureStatusNone;
}

void Scanner::set_inputs(std::span<const ScanInput> inputs) {
  ScanPlan plan(inputs);
  if (plan.scratch_bytes() > scratch_bytes_) {
    const std::size_t bytes = std::max(plan.scratch_bytes(), 2 * scratch_bytes_);
    scratch_.push_back(allocate_device(bytes));
    scratch_bytes_ = bytes;
  }
  plan_ = std::move(plan);
  uploaded_ = false;
}

void Scanner::prepare(cudaStream_t stream) {
  // A graph carries its own plan and may overwrite ours at any time, so from then on every scan uploads.
  captured_ = is_capturing(stream) || captured_;
  if (uploaded_ && !captured_) return;
  plan_.value().upload(scratch_.back().get(), stream);
  uploaded_ = true;
}

void Scanner::launch(const ScanTarget& target, cudaStream_t stream) const {
  plan_.value().launch(scratch_.back().get(), target, stream);
}

}  // namespace monitor::kernels::cuda
