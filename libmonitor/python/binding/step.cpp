#include "libmonitor/python/binding/step.hpp"

namespace monitor::python {
namespace {

constexpr Label kScaler{"the scaler"};
constexpr Label kVerdict{"the verdict"};
constexpr Label kReduceValues{"the values to reduce"};

// PyTorch's optimizers keep such a step count beside their state on the GPU.
bool is_host_counter(const Member& member) {
  return member.kind == MONITOR_OPTIMIZER_STATE && member.tensor.rank == 0 && !member.tensor.on_gpu();
}

monitor_device device_of(const std::vector<Member>& members, const Tensor& state, monitor_device last) {
  if (members.empty()) return last;  // as in the C API
  if (state.owner.is_valid()) return state.device;
  for (const Member& member : members) {
    if (member.tensor.data != nullptr && !is_host_counter(member)) return member.tensor.device;
  }
  return last;
}

void describe_place(const Member& member, monitor_tensor& tensor) {
  const Place& place = *member.place;
  tensor.role = static_cast<std::int32_t>(place.role);
  if (place.rank == tensor.rank) {
    tensor.global_shape = place.global_shape.data();
    tensor.shard_offset = place.shard_offset.data();
  } else if (place.rank >= 0 && member.tensor.owner.is_valid()) {
    member.label.refuse(nb::exception_type::value_error, "its global shape has another number of axes");
  }
}

}  // namespace

Step::Step(Reader& reader, Members& members, const StepValues& values, monitor_device last_device)
    : scaler_(reader.read(values.scaler, kScaler)),
      verdict_(reader.read(values.verdict, kVerdict)),
      reduce_values_(reader.read(values.reduce_values, kReduceValues)),
      reduce_(values.reduce),
      number_(values.step),
      work_(reader, device_of(members.list(), verdict_.owner.is_valid() ? verdict_ : scaler_, last_device)) {
  describe_tensors(members);
  read_scalars(members, values.scalars);
  info_.step = number_ ? &*number_ : nullptr;
  info_.loss = work_.value(values.loss, {"loss"});
  info_.loss_scale = work_.value(values.loss_scale, {"loss_scale"});
  info_.scaler = static_cast<monitor_scaler*>(state(scaler_, sizeof(monitor_scaler), kScaler));
  info_.verdict = static_cast<monitor_verdict*>(state(verdict_, sizeof(monitor_verdict), kVerdict));
  info_.max_norm = values.max_norm;
  info_.loss_is_scaled = values.loss_is_scaled;
  info_.loss_inferred = values.loss_inferred;
  info_.skips_overflow = values.skips_overflow;
  if (!reduce_.is_none()) {
    info_.reduce = reduce;
    info_.reduce_context = this;
    info_.reduce_values =
        static_cast<double*>(state(reduce_values_, MONITOR_REDUCE_COUNT * sizeof(double), kReduceValues));
  }
  info_.stream = work_.stream();
}

// The step is queued without the GIL, and no exception may pass through the library.
int Step::reduce(void* context, double* /*values*/, std::size_t /*count*/, void* /*stream*/) {
  Step& step = *static_cast<Step*>(context);
  const nb::gil_scoped_acquire acquired;
  try {
    step.reduce_();
  } catch (const nb::python_error&) {
    step.reduce_error_ = std::current_exception();
  }
  return 0;
}

void Step::raise_reduce_error() const {
  if (reduce_error_) std::rethrow_exception(reduce_error_);
}

void Step::describe_tensors(const Members& members) {
  tensors_.reserve(members.list().size());
  for (const Member& member : members.list()) {
    if (work_.on_gpu() && member.tensor.data != nullptr && is_host_counter(member)) continue;
    const Tensor& from = member.tensor;
    const monitor_dtype dtype = from.checked_dtype(member.label);
    if (from.data != nullptr && !same_device(from.device, work_.device())) {
      member.label.refuse(nb::exception_type::value_error,
                          "it is on another device than the rest of the step; open a run for each device");
    }
    work_.add(from);
    tensors_.emplace_back(member.label.name, from.data, work_.device(), dtype, member.kind, from.rank,
                          from.shape.data(), from.strides.data());
    if (member.place != nullptr) describe_place(member, tensors_.back());
  }
  info_.tensors = tensors_.data();
  info_.tensor_count = tensors_.size();
}

void Step::read_scalars(Members& members, nb::handle scalars) {
  if (scalars.is_none()) return;
  const nb::dict copy;
  if (PyDict_Update(copy.ptr(), scalars.ptr()) != 0) {
    PyErr_Clear();
    throw nb::type_error("scalars must be a mapping of names to numbers");
  }
  for (const auto& [name, scalar] : copy) {
    const char* text = members.keep_name(name);
    if (!scalar.is_none()) scalars_.push_back({text, work_.value(scalar, {"scalar", text})});
  }
  info_.scalars = scalars_.data();
  info_.scalar_count = scalars_.size();
}

void* Step::state(const Tensor& tensor, std::size_t bytes, const Label& label) {
  if (!tensor.owner.is_valid()) return nullptr;
  if (!same_device(tensor.device, work_.device()))
    label.refuse(nb::exception_type::value_error, "it is not on the step's device");
  work_.add(tensor);
  return tensor.storage(bytes, label);
}

}  // namespace monitor::python
