#include <utility>

#include "kernels/cuda/damage_search.cuh"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

__global__ void __launch_bounds__(kDamageThreads)
    search_kernel(DamageMemory* memory, ScanTarget target, std::size_t* result) {
  if (const auto bytes = search_damage(*memory, target.address(), target.bytes)) *result = *bytes;
}

}  // namespace

DamageFinder::DamageFinder() : blocks_(multiprocessor_count()) {
  load(search_kernel);
  mailbox() = {};
  // On a stream of its own, since a graph that captured this would forget the limits at every replay.
  const Stream stream = make_stream();
  check(cudaMemsetAsync(memory_.get(), 0, sizeof(DamageMemory), stream.get()), "cannot clear GPU memory");
  check(cudaStreamSynchronize(stream.get()), "cannot clear GPU memory");
}

void DamageFinder::set_inputs(std::span<const ScanInput> inputs) {
  uploaded_ = uploaded_ && outlines_.size() >= inputs.size();
  outlines_.resize(std::max(outlines_.size(), inputs.size()));
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    // An absent tensor is never a suspect, so gradients that come and go need no upload.
    const Layout& layout = inputs[place].view.layout;
    if (layout.count() == 0) continue;
    const Outline outline = Outline::of(layout);
    if (std::exchange(outlines_[place], outline) != outline) uploaded_ = false;
  }
}

void DamageFinder::prepare(cudaStream_t stream, bool is_captured) {
  if (uploaded_ && !is_captured) return;
  upload(std::as_bytes(std::span(outlines_)), reinterpret_cast<std::byte*>(&memory()->outlines), stream);
  uploaded_ = true;
}

Screen DamageFinder::screen_with_alarm() const { return {memory(), &mailbox().alarm}; }

std::size_t DamageFinder::search(const ScanTarget& target, cudaStream_t stream) {
  if (std::exchange(mailbox().alarm, 0) == 0) return 0;
  launch(search_kernel, grid(stream), memory(), target, &mailbox().bytes);
  check(cudaStreamSynchronize(stream), "the search for damage failed");
  return mailbox().bytes;
}

}  // namespace monitor::kernels::cuda
