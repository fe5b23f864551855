// Memory for results and scratch, where the caller's framework cannot lend any.
#include <monitor/device.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "libmonitor/python/binding/module.hpp"
#include "libmonitor/python/binding/tensor.hpp"

namespace monitor::python {
namespace {

struct Memory {
  monitor_device device;
  void* data = nullptr;
  ~Memory() { monitor_device_free(device, data); }
};

nb::ndarray<nb::array_api> empty(std::optional<int> gpu, const std::vector<std::size_t>& shape,
                                 std::string_view name) {
  const auto dtype = name == "int64"     ? nb::dtype<std::int64_t>()
                     : name == "float64" ? nb::dtype<double>()
                     : name == "float32" ? nb::dtype<float>()
                                         : nb::dtype<std::uint8_t>();
  std::size_t bytes = dtype.bits / 8;
  for (const std::size_t length : shape) bytes *= std::max<std::size_t>(length, 1);
  auto memory = std::make_unique<Memory>(gpu ? monitor_device{MONITOR_CUDA, *gpu} : monitor_device{});
  call_without_gil(monitor_device_alloc, memory->device, bytes, &memory->data);
  void* const data = memory->data;
  const nb::capsule owner(memory.release(), [](void* owned) noexcept { delete static_cast<Memory*>(owned); });
  return {data, shape.size(), shape.data(), owner, nullptr, dtype, gpu ? kDLCUDA : kDLCPU, gpu.value_or(0)};
}

}  // namespace

void bind_memory(nb::module_& module) { module.def("empty", empty, nb::arg().none(), nb::arg(), nb::arg()); }

}  // namespace monitor::python
