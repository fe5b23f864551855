// The non-finite checks, and unscaling in place.
#include <monitor/kernels/checks.h>

#include "libmonitor/python/binding/module.hpp"
#include "libmonitor/python/binding/shares.hpp"

namespace monitor::python {
namespace {

// `prepare` checks a share's tensors and returns the operation on them, so that a bad one is found before any
// is written. With `out` the flag stays there, and nothing waits for it.
template <typename Prepare>
nb::object with_flag(nb::handle tensors, nb::handle out, Prepare prepare) {
  Reader reader;
  Members members(reader);
  members.add_any(tensors);
  std::vector<Share> shares = shares_of(reader, members.list());
  if (!out.is_none()) {
    const Label label{"out"};
    const Tensor flag = reader.read(out, label);
    if (flag.dtype() != MONITOR_FLOAT32 || flag.count() != 1)
      label.refuse(nb::exception_type::value_error, "it must be one float32");
    if (shares.empty()) shares.emplace_back(Work(reader, flag.device));
    if (shares.size() > 1)
      label.refuse(nb::exception_type::value_error, "the tensors are on several devices");
    Work& work = shares.front().work;
    work.add(flag);
    prepare(shares.front())(
        monitor_flag{static_cast<float*>(flag.storage(sizeof(float), label)), flag.device});
    work.finish();
    return nb::borrow(out);
  }
  std::vector<std::invoke_result_t<Prepare, Share&>> operations;
  operations.reserve(shares.size());
  for (Share& share : shares) operations.push_back(prepare(share));
  bool found = false;
  for (std::size_t place = 0; place < shares.size(); ++place) {
    Work& work = shares[place].work;
    float flag = 0;
    float* const address = work.on_gpu() ? static_cast<float*>(work.scratch(sizeof(flag))) : &flag;
    operations[place](monitor_flag{address, work.device()});
    if (work.on_gpu()) work.read(address, sizeof(flag), &flag);
    found |= flag != 0;
  }
  return nb::bool_(found);
}

template <auto kCheck>
nb::object look_for(nb::handle tensors, nb::handle out) {
  return with_flag(tensors, out, [](Share& share) {
    return [views = share.views(&Tensor::view), context = share.work.context()](monitor_flag flag) {
      call_without_gil(kCheck, views.data(), views.size(), flag, &context);
    };
  });
}

nb::object unscale(nb::handle tensors, nb::handle inverse_scale, nb::handle out) {
  return with_flag(tensors, out, [&](Share& share) {
    const monitor_value factor = share.work.value(inverse_scale, {"inverse_scale"});
    return [factor, views = share.views(&Tensor::mutable_view),
            context = share.work.context()](monitor_flag flag) {
      call_without_gil(monitor_unscale, views.data(), views.size(), factor, flag, &context);
    };
  });
}

void unscale_and_clip(nb::handle tensors, nb::handle loss_scale, nb::handle grad_norm, nb::handle max_norm) {
  Reader reader;
  Members members(reader);
  members.add_any(tensors);
  for (Share& share : shares_of(reader, members.list())) {
    Work& work = share.work;
    const monitor_master_options options{.size = sizeof(options),
                                         .loss_scale = work.value(loss_scale, {"loss_scale"}),
                                         .grad_norm = work.value(grad_norm, {"grad_norm"}),
                                         .max_norm = work.value(max_norm, {"max_norm"})};
    const auto from = share.views(&Tensor::view);
    const auto to = share.views(&Tensor::mutable_view);
    const monitor_context context = work.context();
    call_without_gil(monitor_to_master_gradients, from.data(), to.data(), to.size(), &options, &context);
    work.finish();
  }
}

}  // namespace

void bind_checks(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("has_nan", look_for<monitor_has_nan>, any, any);
  module.def("has_nan_or_inf", look_for<monitor_has_nan_or_inf>, any, any);
  module.def("unscale", unscale, any, any, any);
  module.def("unscale_and_clip", unscale_and_clip, any, any, any, any);
}

}  // namespace monitor::python
