// What the C functions have in common: C's arguments become the library's types, and exceptions results.
//
//   monitor_result monitor_f(const monitor_view* input, const monitor_context* context) {
//     return guarded([&] { kernels::f(view_of(input, {"the input"}), context_of(context)); });
//   }
#pragma once

#include <monitor/kernels/view.h>

#include <span>
#include <string>
#include <vector>

#include "kernels/api/arguments.hpp"
#include "libmonitor/client/error.hpp"

namespace monitor::client {

// Of the exception being handled, whose text becomes monitor_last_error().
monitor_result result_of_exception() noexcept;

template <typename Work>
monitor_result guarded(Work work) noexcept {
  try {
    work();
    return MONITOR_OK;
  } catch (const std::exception&) {
    return result_of_exception();
  }
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) bad_argument(std::string(name) + " is NULL");
  return *pointer;
}

// The pointer may be NULL only for an empty list.
template <typename T>
std::span<T> list_of(T* first, std::size_t count, const char* name) {
  return {count > 0 ? &required(first, name) : first, count};
}

void check_size(std::size_t given, std::size_t expected, const char* type);

// For a struct that begins with its size.
template <typename T>
const T& sized(const T* pointer, const char* type) {
  check_size(required(pointer, type).size, sizeof(T), type);
  return *pointer;
}

void check_value(const monitor_value& value, std::string_view name);

// These refuse only what has no C++ form, such as rank 9. The operation's own checks see to the rest.
void check_rank(std::int32_t rank, const kernels::Subject& subject);
kernels::Context context_of(const monitor_context* context);
kernels::Device device_of(monitor_device device, const kernels::Subject& subject);
kernels::TensorView view_of(const monitor_view* view, const kernels::Subject& subject);
kernels::MutableView view_of(const monitor_mutable_view* view, const kernels::Subject& subject);

// A list of either kind of view, whose members are named "tensor 0" and so on.
template <typename View>
auto views_of(const View* views, std::size_t count) {
  std::vector<decltype(view_of(views, {}))> converted;
  for (const View& view : list_of(views, count, "the list of tensors")) {
    converted.push_back(view_of(&view, {"tensor", converted.size()}));
  }
  return converted;
}

}  // namespace monitor::client
