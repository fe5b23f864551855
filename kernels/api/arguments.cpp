#include "kernels/api/arguments.hpp"

#include <stdexcept>
#include <string>

#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"

namespace monitor::kernels {
namespace {

std::string name_of(Device device) {
  return device.is_cuda() ? formatted("CUDA device {}", device.cuda_index) : "the host";
}

}  // namespace

void refuse(const Subject& subject, std::string_view cause) {
  std::string name(subject.name);
  if (subject.place) name += formatted(" {}", *subject.place);
  if (subject.label != nullptr) name += formatted(" '{}'", subject.label);
  throw std::invalid_argument(formatted("{}: {}", name, cause));
}

std::string shape_text(const Layout& layout) {
  return "[" + separated(std::views::take(layout.shape, layout.rank)) + "]";
}

void check_view(const TensorView& view, Device device, const Subject& subject) {
  if (const auto fault = fault_of(view)) refuse(subject, *fault);
  if (view.data == nullptr && view.layout.count() > 0) refuse(subject, "it has elements but no address");
  if (view.device != device) {
    refuse(subject,
           formatted("it lies on {}, and the operation runs on {}", name_of(view.device), name_of(device)));
  }
  if (device.is_cuda() && MONITOR_WITH_CUDA == 0)
    refuse(subject, "it lies on a GPU, and this build has no CUDA");
}

void check_scratch(const Context& context, std::size_t needed_bytes) {
  if (context.scratch.size() < needed_bytes) {
    refuse({"the scratch memory"},
           formatted("it has {} bytes and needs {}", context.scratch.size(), needed_bytes));
  }
  if (needed_bytes > 0 && reinterpret_cast<std::uintptr_t>(context.scratch.data()) % 16 != 0) {
    refuse({"the scratch memory"}, "its address is not a multiple of 16");
  }
}

}  // namespace monitor::kernels
