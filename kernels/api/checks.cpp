#include "kernels/api/checks.hpp"

#include "kernels/api/arguments.hpp"
#include "kernels/api/assign_plan.hpp"
#include "kernels/core/overlap.hpp"
#include "kernels/cpu/checks.hpp"

#if MONITOR_WITH_CUDA
#include "kernels/cuda/checks.hpp"
#endif

namespace monitor::kernels {
namespace {

void find(Sought sought, std::span<const TensorView> tensors, const Flag& flag, const Context& context) {
  const Device device = tensors.empty() ? flag.device : tensors.front().device;
  const TensorView flag_view = checked_view_of(flag, device);
  JobList jobs(1, kTileLog2<float>);
  jobs.reserve(tensors.size());
  for (std::size_t place = 0; place < tensors.size(); ++place) {
    const TensorView& tensor = tensors[place];
    check_view(tensor, device, {"tensor", place});
    if (tensor.layout.count() == 0) continue;
    if (may_overlap(tensor, flag_view)) refuse({"tensor", place}, "the flag lies within it");
    if (has_repeats(tensor.layout)) {
      jobs.add(std::array{TensorView{tensor.data, tensor.dtype, without_repeats(tensor.layout), device}});
    } else {
      jobs.add({&tensor, 1});
    }
  }
#if MONITOR_WITH_CUDA
  if (device.is_cuda()) {
    cuda::find(sought, jobs, flag, context.stream);
    return;
  }
#endif
  *flag.address = cpu::find(sought, jobs, context.threads) ? 1 : 0;
}

}  // namespace

void has_nan(std::span<const TensorView> tensors, const Flag& flag, const Context& context) {
  find(Sought::nan, tensors, flag, context);
}

void has_nan_or_inf(std::span<const TensorView> tensors, const Flag& flag, const Context& context) {
  find(Sought::nan_or_inf, tensors, flag, context);
}

}  // namespace monitor::kernels
