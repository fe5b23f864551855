// The reductions along axes.
#include <monitor/kernels/reductions.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "libmonitor/python/binding/module.hpp"
#include "libmonitor/python/binding/work.hpp"

namespace monitor::python {
namespace {

using Axes = std::optional<std::vector<std::int64_t>>;

constexpr Label kInput{"the tensor"};
constexpr Label kResult{"the result"};

class Reduction {
 public:
  Reduction(nb::handle tensor, const Axes& axes, bool keep_axes)
      : given_(tensor),
        input_(reader_.read(tensor, kInput)),
        work_(reader_, input_.device),
        axes_(axes),
        keep_axes_(keep_axes) {
    if (tensor.is_none()) kInput.refuse(nb::exception_type::type_error, "it is None");
    work_.add(input_);
  }

  [[nodiscard]] bool is_float64() const { return input_.dtype() == MONITOR_FLOAT64; }

  // `operation` gets the input, the axes, the result and the context.
  template <typename Operation>
  nb::object run(const char* dtype, Operation operation) {
    const monitor_view input = input_.view(kInput);
    const monitor_axes listed = axes_ ? monitor_axes{axes_->data(), axes_->size()} : monitor_axes{};
    const monitor_axes* const axes = axes_ ? &listed : nullptr;
    monitor_context context = work_.context();
    check(monitor_reduction_scratch_bytes(&input, axes, &context.scratch_bytes));
    context.scratch = work_.scratch(context.scratch_bytes);
    const nb::object result = work_.empty(result_shape(), dtype);
    operation(&input, axes, reader_.read(result, kResult), &context);
    work_.finish();
    return input_.producer->framework.attr("adopt")(result, given_);
  }

 private:
  [[nodiscard]] nb::tuple result_shape() const {
    nb::list shape;
    for (int axis = 0; axis < input_.rank; ++axis) {
      const auto is_this = [&](std::int64_t given) { return given == axis || given == axis - input_.rank; };
      const bool reduced = !axes_ || std::ranges::any_of(*axes_, is_this);
      if (!reduced || keep_axes_) shape.append(reduced ? 1 : input_.shape[axis]);
    }
    return nb::tuple(shape);
  }

  nb::handle given_;
  Reader reader_;
  Tensor input_;
  Work work_;
  const Axes& axes_;
  bool keep_axes_;
};

template <auto kFind>
nb::object find_extreme(nb::handle tensor, const Axes& axes, bool keep_axes) {
  return Reduction(tensor, axes, keep_axes)
      .run("int64", [](auto* input, auto* along, const Tensor& result, auto* context) {
        call_without_gil(kFind, input, along, static_cast<std::int64_t*>(result.data), nullptr, context);
      });
}

template <auto kFigure>
nb::object find_spread(nb::handle tensor, const Axes& axes, bool keep_axes, double ddof) {
  Reduction reduction(tensor, axes, keep_axes);
  return reduction.run(reduction.is_float64() ? "float64" : "float32",
                       [&](auto* input, auto* along, const Tensor& result, auto* context) {
                         const monitor_mutable_view view = result.mutable_view(kResult);
                         monitor_statistics_outputs outputs{.size = sizeof(outputs), .correction = ddof};
                         outputs.*kFigure = &view;
                         call_without_gil(monitor_statistics, input, along, &outputs, context);
                       });
}

}  // namespace

void bind_reductions(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("argmax", find_extreme<monitor_argmax>, any, any, nb::arg());
  module.def("argmin", find_extreme<monitor_argmin>, any, any, nb::arg());
  module.def("var", find_spread<&monitor_statistics_outputs::variance>, any, any, nb::arg(), nb::arg());
  module.def("std", find_spread<&monitor_statistics_outputs::std>, any, any, nb::arg(), nb::arg());
}

}  // namespace monitor::python
