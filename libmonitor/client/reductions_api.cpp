#include <monitor/kernels/reductions.h>

#include "kernels/api/reductions.hpp"
#include "libmonitor/client/boundary.hpp"

namespace {

using namespace monitor::client;
namespace kernels = monitor::kernels;

static_assert(sizeof(monitor_statistics_partial) == sizeof(kernels::Statistics));

kernels::Axes axes_of(const monitor_axes* axes) {
  if (axes == nullptr) return kernels::kAllAxes;
  return list_of(axes->axes, axes->count, "the list of axes");
}

std::optional<kernels::MutableView> optional_view(const monitor_mutable_view* view, std::string_view name) {
  if (view == nullptr) return std::nullopt;
  return view_of(view, {name});
}

// An array with no elements may have no address, and still counts as given.
template <typename T>
std::optional<std::span<T>> optional_list(T* first, std::size_t count) {
  if (first == nullptr && count > 0) return std::nullopt;
  return std::span(first, count);
}

kernels::StatisticsOutputs outputs_of(const monitor_statistics_outputs* outputs, std::size_t result_count) {
  const monitor_statistics_outputs& given = sized(outputs, "monitor_statistics_outputs");
  return {.mean = optional_view(given.mean, "the mean"),
          .variance = optional_view(given.variance, "the variance"),
          .std = optional_view(given.std, "the std"),
          .skewness = optional_view(given.skewness, "the skewness"),
          .kurtosis = optional_view(given.kurtosis, "the kurtosis"),
          .min = optional_view(given.min, "the min"),
          .max = optional_view(given.max, "the max"),
          .partials = optional_list(reinterpret_cast<kernels::Statistics*>(given.partials), result_count),
          .correction = given.correction};
}

monitor_result search(decltype(kernels::argmax)& find, const monitor_view* input, const monitor_axes* axes,
                      int64_t* indices, const monitor_mutable_view* values, const monitor_context* context) {
  return guarded([&] {
    const kernels::TensorView view = view_of(input, {"the input"});
    const std::size_t count = reduced_layout(view.layout, axes_of(axes)).count();
    find(view, axes_of(axes), {optional_list(indices, count), optional_view(values, "the values")},
         context_of(context));
  });
}

}  // namespace

monitor_result monitor_reduction_scratch_bytes(const monitor_view* input, const monitor_axes* axes,
                                               size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") = reduction_scratch_bytes(view_of(input, {"the input"}), axes_of(axes));
  });
}

monitor_result monitor_argmax(const monitor_view* input, const monitor_axes* axes, int64_t* indices,
                              const monitor_mutable_view* values, const monitor_context* context) {
  return search(kernels::argmax, input, axes, indices, values, context);
}

monitor_result monitor_argmin(const monitor_view* input, const monitor_axes* axes, int64_t* indices,
                              const monitor_mutable_view* values, const monitor_context* context) {
  return search(kernels::argmin, input, axes, indices, values, context);
}

monitor_result monitor_statistics(const monitor_view* input, const monitor_axes* axes,
                                  const monitor_statistics_outputs* outputs, const monitor_context* context) {
  return guarded([&] {
    const kernels::TensorView view = view_of(input, {"the input"});
    const std::size_t count = reduced_layout(view.layout, axes_of(axes)).count();
    statistics(view, axes_of(axes), outputs_of(outputs, count), context_of(context));
  });
}

monitor_result monitor_merge_statistics(const monitor_statistics_partial* partials, size_t shard_count,
                                        size_t result_count, monitor_device device,
                                        const monitor_statistics_outputs* outputs,
                                        const monitor_context* context) {
  return guarded([&] {
    std::size_t count = 0;
    if (__builtin_mul_overflow(shard_count, result_count, &count))
      bad_argument("the number of partials overflows");
    const auto list =
        list_of(reinterpret_cast<const kernels::Statistics*>(partials), count, "the list of partials");
    kernels::merge_statistics({list, shard_count, device_of(device, {"the shards"})},
                              outputs_of(outputs, result_count), context_of(context));
  });
}
