// The C API of the non-finite checks and of unscaling.
#include <monitor/kernels/checks.h>

#include "kernels/api/checks.hpp"
#include "libmonitor/client/boundary.hpp"

namespace {

namespace kernels = monitor::kernels;
using namespace monitor::client;

kernels::Flag flag_of(monitor_flag flag) { return {flag.address, device_of(flag.device, {"the flag"})}; }

bool is_given(const monitor_value& value) { return value.type != MONITOR_VALUE_NONE; }

kernels::Scalar scalar_of(const monitor_value& value, kernels::Device device, const char* name) {
  if (!is_given(value)) kernels::refuse({name}, "it is not given");
  check_value(value, name);
  if (value.type == MONITOR_VALUE_NUMBER) return value.number;
  return value.type == MONITOR_VALUE_FLOAT32_AT
             ? kernels::Scalar::at(static_cast<const float*>(value.address), device)
             : kernels::Scalar::at(static_cast<const double*>(value.address), device);
}

kernels::MasterOptions options_of(const monitor_master_options& given, kernels::Device device) {
  kernels::MasterOptions options;
  if (is_given(given.loss_scale)) options.loss_scale = scalar_of(given.loss_scale, device, "loss_scale");
  if (is_given(given.max_norm)) {
    options.clipping = {scalar_of(given.grad_norm, device, "grad_norm"),
                        scalar_of(given.max_norm, device, "max_norm")};
  }
  if (given.flag.address != nullptr) options.flag = flag_of(given.flag);
  return options;
}

}  // namespace

monitor_result monitor_has_nan(const monitor_view* tensors, size_t count, monitor_flag flag,
                               const monitor_context* context) {
  return guarded([&] { kernels::has_nan(views_of(tensors, count), flag_of(flag), context_of(context)); });
}

monitor_result monitor_has_nan_or_inf(const monitor_view* tensors, size_t count, monitor_flag flag,
                                      const monitor_context* context) {
  return guarded(
      [&] { kernels::has_nan_or_inf(views_of(tensors, count), flag_of(flag), context_of(context)); });
}

monitor_result monitor_unscale(const monitor_mutable_view* tensors, size_t count, monitor_value factor,
                               monitor_flag flag, const monitor_context* context) {
  return guarded([&] {
    const kernels::Flag found = flag_of(flag);
    kernels::unscale(views_of(tensors, count), scalar_of(factor, found.device, "the factor"), found,
                     context_of(context));
  });
}

monitor_result monitor_to_master_gradients(const monitor_view* gradients, const monitor_mutable_view* masters,
                                           size_t count, const monitor_master_options* options,
                                           const monitor_context* context) {
  return guarded([&] {
    const monitor_master_options& given = sized(options, "monitor_master_options");
    const auto targets = views_of(masters, count);
    const kernels::Device device = count > 0 ? targets.front().device : kernels::kHost;
    kernels::to_master_gradients(views_of(gradients, count), targets, options_of(given, device),
                                 context_of(context));
  });
}
