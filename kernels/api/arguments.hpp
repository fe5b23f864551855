// The checks that the library's operations make of their arguments. All throw std::invalid_argument.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/core/context.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::kernels {

// How a message names an argument: "the output", "tensor 3" or "tensor 'fc.weight'".
struct Subject {
  std::string_view name;
  std::optional<std::size_t> place;
  const char* label = nullptr;
};

[[noreturn]] void refuse(const Subject& subject, std::string_view cause);

// As in "[768, 3072]".
std::string shape_text(const Layout& layout);

// The view must describe a tensor, and one that lies on `device`.
void check_view(const TensorView& view, Device device, const Subject& subject);

void check_scratch(const Context& context, std::size_t needed_bytes);

}  // namespace monitor::kernels
