#include "kernels/cuda/scanner.hpp"

#include <bit>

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
  const bool capturing = is_capturing(stream);
  captured_ = captured_ || capturing;
  if (uploaded_ && !captured_) return;

  const ScanPlan& plan = plan_.value();
  Staging& staging = free_staging(plan.tables().size());
  std::ranges::copy(plan.tables(), staging.memory.get());
  plan.upload(staging.memory.get(), scratch_.back().get(), stream);
  if (capturing) {
    staging.uploaded.reset();
  } else {
    check(cudaEventRecord(staging.uploaded.get(), stream), "cannot record an event");
  }
  uploaded_ = true;
}

void Scanner::launch(const ScanTarget& target, cudaStream_t stream) const {
  plan_.value().launch(scratch_.back().get(), target, stream);
}

// In rotation, so that the first one tried is the one used longest ago.
Scanner::Staging& Scanner::free_staging(std::size_t bytes) {
  for (std::size_t tried = 0; tried < stagings_.size(); ++tried) {
    Staging& staging = stagings_[next_staging_++ % stagings_.size()];
    if (staging.bytes >= bytes && staging.uploaded && cudaEventQuery(staging.uploaded.get()) == cudaSuccess) {
      return staging;
    }
  }
  const std::size_t rounded = std::bit_ceil(bytes);
  return stagings_.emplace_back(allocate_pinned(rounded), rounded, make_event());
}

}  // namespace monitor::kernels::cuda
