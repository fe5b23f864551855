#include "libmonitor/client/boundary.hpp"

#include <algorithm>
#include <array>

#include "kernels/core/device_error.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::client {
namespace {

using kernels::DType;
using kernels::refuse;

static_assert(MONITOR_MAX_RANK == kernels::kMaxRank);
static_assert(DType{MONITOR_FLOAT32} == DType::float32 && DType{MONITOR_FLOAT16} == DType::float16 &&
              DType{MONITOR_BFLOAT16} == DType::bfloat16 && DType{MONITOR_FLOAT64} == DType::float64 &&
              DType{MONITOR_FLOAT8_E4M3} == DType::float8_e4m3 &&
              DType{MONITOR_FLOAT8_E5M2} == DType::float8_e5m2);

// Plain bytes, since a trainer's static objects may fail after thread-local destructors have run.
thread_local std::array<char, 4096> last_error;

monitor_result fail(monitor_result result, const std::exception& error) noexcept {
  const auto keep = [](const char* text) { std::snprintf(last_error.data(), last_error.size(), "%s", text); };
  try {  // it may quote names, and is likely to be printed
    keep(model::abridged(model::printable(error.what()), last_error.size() - 1).c_str());
  } catch (const std::exception&) {
    keep(error.what());
  }
  return result;
}

template <typename Converted, typename View>
Converted convert(const View* view, const kernels::Subject& subject) {
  if (view == nullptr) refuse(subject, "it is NULL");
  if (!kernels::is_dtype(view->dtype)) refuse(subject, formatted("{} is not a monitor_dtype", view->dtype));
  check_rank(view->rank, subject);
  if (view->rank > 0 && view->shape == nullptr) refuse(subject, "its shape is NULL");
  kernels::Layout layout = kernels::Layout::row_major(std::span(view->shape, view->rank));
  if (view->strides != nullptr) std::copy_n(view->strides, view->rank, layout.strides.begin());
  return {view->data, static_cast<DType>(view->dtype), layout, device_of(view->device, subject)};
}

}  // namespace

monitor_result result_of_exception() noexcept {
  try {
    throw;
  } catch (const Failure& error) {
    return fail(error.result(), error);
  } catch (const std::invalid_argument& error) {
    return fail(MONITOR_ERROR_ARGUMENT, error);
  } catch (const kernels::DeviceError& error) {
    return fail(MONITOR_ERROR_CUDA, error);
  } catch (const std::exception& error) {
    return fail(MONITOR_ERROR_SYSTEM, error);
  }
}

void check_size(std::size_t given, std::size_t expected, const char* type) {
  if (given != expected) {
    bad_argument(formatted("{0}.size is {1}: set it to sizeof({0}), which is {2}", type, given, expected));
  }
}

void check_rank(std::int32_t rank, const kernels::Subject& subject) {
  if (rank < 0 || rank > kernels::kMaxRank)
    refuse(subject, formatted("rank {} is not between 0 and {}", rank, kernels::kMaxRank));
}

void check_value(const monitor_value& value, std::string_view name) {
  if (value.type < MONITOR_VALUE_NONE || value.type > MONITOR_VALUE_FLOAT64_AT) {
    bad_argument(formatted("{}: {} is not a monitor_value_type", name, value.type));
  }
  if (value.type > MONITOR_VALUE_NUMBER && value.address == nullptr) {
    bad_argument(formatted("{}: its address is NULL", name));
  }
}

kernels::Context context_of(const monitor_context* context) {
  if (context == nullptr) return {};
  const monitor_context& given = sized(context, "monitor_context");
  return {static_cast<CUstream_st*>(given.stream),
          list_of(static_cast<std::byte*>(given.scratch), given.scratch_bytes, "the scratch memory"),
          given.threads};
}

kernels::Device device_of(monitor_device device, const kernels::Subject& subject) {
  if (device.type == MONITOR_HOST) return kernels::kHost;
  if (device.type != MONITOR_CUDA) refuse(subject, formatted("{} is not a monitor_device_type", device.type));
  if (device.index < 0) refuse(subject, formatted("{} is not the index of a CUDA device", device.index));
  return kernels::cuda_device(device.index);
}

kernels::TensorView view_of(const monitor_view* view, const kernels::Subject& subject) {
  return convert<kernels::TensorView>(view, subject);
}

kernels::MutableView view_of(const monitor_mutable_view* view, const kernels::Subject& subject) {
  return convert<kernels::MutableView>(view, subject);
}

}  // namespace monitor::client

const char* monitor_last_error(void) { return monitor::client::last_error.data(); }
