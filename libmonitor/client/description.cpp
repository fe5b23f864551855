#include "libmonitor/client/description.hpp"

#include <cmath>
#include <cstring>
#include <unordered_set>

#include "kernels/core/damage_screen.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/client/boundary.hpp"
#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/layout.hpp"

namespace monitor::client {
namespace {

static_assert(MONITOR_MAX_TENSORS == protocol::kMaxTensors && MONITOR_MAX_SCALARS == protocol::kMaxScalars &&
              MONITOR_MAX_NAME_BYTES == protocol::kMaxNameBytes);
static_assert(kernels::bins_offset(protocol::kMaxTensors) <=
              protocol::kMaxDetailBytes - kernels::kMaxDamageBytes);
static_assert(protocol::kMaxTensors <= kernels::kMaxScreened);

using Axes = std::span<const std::int64_t>;

Axes axes(const monitor_tensor& tensor, const std::int64_t* values) {
  return values != nullptr ? Axes(values, tensor.rank) : Axes();
}

kernels::Subject subject_of(const monitor_tensor& tensor) { return {.name = "tensor", .label = tensor.name}; }

[[noreturn]] void refuse(const monitor_tensor& tensor, const std::string& cause) {
  kernels::refuse(subject_of(tensor), cause);
}

void check_shard(const monitor_tensor& tensor) {
  if ((tensor.global_shape == nullptr) != (tensor.shard_offset == nullptr)) {
    refuse(tensor, "give both global_shape and shard_offset, or neither");
  }
  for (int axis = 0; tensor.global_shape != nullptr && axis < tensor.rank; ++axis) {
    if (!kernels::lies_within(tensor.shard_offset[axis], tensor.shape[axis], tensor.global_shape[axis])) {
      refuse(tensor, formatted("the shard lies outside global_shape on axis {}", axis));
    }
  }
}

// Activations and local gradients differ from rank to rank.
bool is_replica(const monitor_tensor& tensor, bool is_first_rank) {
  if (tensor.role != MONITOR_ROLE_AUTO) return tensor.role != MONITOR_ROLE_OWNER;
  return !is_first_rank && tensor.global_shape == nullptr && tensor.kind != MONITOR_ACTIVATION &&
         tensor.kind != MONITOR_LOCAL_GRADIENT;
}

kernels::ScanInput input_of(const monitor_tensor& tensor) {
  checked_name(tensor.name, "a tensor");
  if (!model::is_tensor_kind(tensor.kind)) refuse(tensor, formatted("{} is not a monitor_kind", tensor.kind));
  if (tensor.role < MONITOR_ROLE_AUTO || tensor.role > MONITOR_ROLE_REPLICA)
    refuse(tensor, formatted("{} is not a monitor_role", tensor.role));
  const monitor_view given{tensor.data, tensor.device, tensor.dtype,
                           tensor.rank, tensor.shape,  tensor.strides};
  const kernels::TensorView view = view_of(&given, subject_of(tensor));
  if (const auto fault = fault_of(view)) refuse(tensor, *fault);
  check_shard(tensor);
  const kernels::Layout layout = tensor.data != nullptr ? view.layout : kernels::Layout{.rank = 1};
  return {{view.data, view.dtype, layout}, tensor.kind == MONITOR_GRADIENT};
}

// An empty tensor may have no address and still be there.
bool is_absent(const monitor_tensor& tensor) {
  return tensor.data == nullptr && std::ranges::count(axes(tensor, tensor.shape), 0) == 0;
}

bool matches(const monitor_tensor& tensor, const model::TensorInfo& info, bool is_first_rank) {
  return info.is_replica == is_replica(tensor, is_first_rank) &&
         info.is_presumed == (info.is_replica && tensor.role == MONITOR_ROLE_AUTO) &&
         std::strcmp(info.name.c_str(), tensor.name) == 0 && static_cast<int>(info.dtype) == tensor.dtype &&
         static_cast<int>(info.kind) == tensor.kind && info.absent == is_absent(tensor) &&
         std::ranges::equal(info.shape, axes(tensor, tensor.shape)) &&
         std::ranges::equal(info.global_shape, axes(tensor, tensor.global_shape)) &&
         std::ranges::equal(info.shard_offset, axes(tensor, tensor.shard_offset));
}

model::TensorInfo info_of(const monitor_tensor& tensor) {
  const auto copy = [&](const std::int64_t* values) {
    const Axes found = axes(tensor, values);
    return std::vector(found.begin(), found.end());
  };
  return {tensor.name,
          static_cast<kernels::DType>(tensor.dtype),
          static_cast<model::TensorKind>(tensor.kind),
          is_absent(tensor),
          copy(tensor.shape),
          copy(tensor.global_shape),
          copy(tensor.shard_offset)};
}

void check_values(const monitor_step_info& step) {
  check_value(step.loss, "loss");
  check_value(step.loss_scale, "loss_scale");
  if (step.loss_scale.type != MONITOR_VALUE_NONE && step.scaler != nullptr) {
    bad_argument("give a step either loss_scale or scaler, not both");
  }
  if (step.loss_scale.type == MONITOR_VALUE_NUMBER && step.loss_scale.number < 0) {
    bad_argument(formatted("loss_scale is {}, but cannot be negative", step.loss_scale.number));
  }
  if (!(step.max_norm >= 0)) {
    bad_argument(formatted("max_norm is {}, but must be positive, or 0 for no clipping", step.max_norm));
  }
  if (step.step != nullptr && (*step.step < 0 || *step.step > std::int64_t{1} << 53)) {
    bad_argument(formatted("step number {} is not between 0 and 2^53", *step.step));
  }
  for (const monitor_scalar& scalar : std::span(step.scalars, step.scalar_count)) {
    check_value(scalar.value, checked_name(scalar.name, "a scalar"));
    if (scalar.value.type == MONITOR_VALUE_NONE)
      bad_argument(formatted("scalar '{}' has no value", scalar.name));
  }
}

void check_list(const void* list, std::size_t count, std::size_t most, const char* what) {
  if (count > most) bad_argument(formatted("a step has {} {}, but the limit is {}", count, what, most));
  if (count > 0 && list == nullptr)
    bad_argument(formatted("a step has {} {}, but the list is NULL", count, what));
}

std::optional<monitor_device> device_of(std::span<const monitor_tensor> tensors) {
  const monitor_tensor* first = nullptr;
  for (const monitor_tensor& tensor : tensors) {
    if (tensor.data == nullptr) continue;
    if (first == nullptr) first = &tensor;
    if (!same_device(tensor.device, first->device)) {
      refuse(tensor, formatted("it is on another device than '{}'; open a run for each device", first->name));
    }
  }
  if (tensors.empty()) return std::nullopt;
  return first != nullptr ? first->device : tensors.front().device;
}

}  // namespace

std::string_view checked_name(const char* name, const char* of_what) {
  if (name == nullptr || *name == '\0') bad_argument(formatted("{} has no name", of_what));
  const std::string_view text(name, ::strnlen(name, protocol::kMaxNameBytes + 1));
  if (text.size() > protocol::kMaxNameBytes) {
    bad_argument(formatted("the name of {}, '{}...', is longer than {} bytes", of_what, text.substr(0, 40),
                           protocol::kMaxNameBytes));
  }
  return text;
}

// Most steps differ from the last in their values, and perhaps their addresses. The rest is known to be
// valid.
bool Description::follow_addresses(std::span<const monitor_tensor> tensors) {
  if (!device_ || !known_.are_like(tensors)) return false;
  bool moved = false;
  for (std::size_t place = 0; place < tensors.size(); ++place) {
    const kernels::TensorView& view = inputs_[place].view;
    if (tensors[place].data == view.data) continue;
    if (reinterpret_cast<std::uintptr_t>(tensors[place].data) % size_of(view.dtype) != 0) return false;
    moved = true;
  }
  if (!moved) return true;
  for (std::size_t place = 0; place < tensors.size(); ++place) inputs_[place].view.data = tensors[place].data;
  ++inputs_version_;
  return true;
}

void Description::update(const monitor_step_info& step) {
  check_list(step.tensors, step.tensor_count, protocol::kMaxTensors, "tensors");
  check_list(step.scalars, step.scalar_count, protocol::kMaxScalars, "scalars");
  check_values(step);
  const std::span tensors(step.tensors, step.tensor_count);
  const bool same_scalars = std::ranges::equal(std::span(step.scalars, step.scalar_count),
                                               schema_.scalar_names, {}, &monitor_scalar::name);
  const bool is_reduced = step.reduce != nullptr;
  if (same_scalars && is_reduced == is_reduced_ && follow_addresses(tensors)) return;

  next_inputs_.resize(tensors.size());
  std::ranges::transform(tensors, next_inputs_.begin(), input_of);
  for (std::size_t place = 0; is_reduced && place < tensors.size(); ++place) {
    next_inputs_[place].in_norm = !is_replica(tensors[place], is_first_rank_);
  }
  const auto device = device_of(tensors);
  const auto is_known = [&](const monitor_tensor& tensor, const model::TensorInfo& info) {
    return matches(tensor, info, is_first_rank_);
  };

  if (schema_version_ == 0 || !same_scalars || !std::ranges::equal(tensors, schema_.tensors, is_known))
    replace_schema(step);
  known_.assign(tensors);
  device_ = device;
  is_reduced_ = is_reduced;
  if (inputs_version_ == 0 || next_inputs_ != inputs_) {
    inputs_.swap(next_inputs_);
    ++inputs_version_;
    detail_bytes_ = protocol::detail_bytes_for(inputs_);
    scanned_bytes_ = 0;
    for (const auto& [view, in_totals, in_norm] : inputs_)
      scanned_bytes_ += view.layout.count() * size_of(view.dtype);
  }
}

void Description::replace_schema(const monitor_step_info& step) {
  model::Schema schema;
  std::unordered_set<std::string_view> names;
  for (const monitor_tensor& tensor : std::span(step.tensors, step.tensor_count)) {
    if (!names.insert(tensor.name).second) refuse(tensor, "another tensor of the step has the same name");
    model::TensorInfo& info = schema.tensors.emplace_back(info_of(tensor));
    info.is_replica = is_replica(tensor, is_first_rank_);
    info.is_presumed = info.is_replica && tensor.role == MONITOR_ROLE_AUTO;
  }
  names.clear();
  for (const monitor_scalar& scalar : std::span(step.scalars, step.scalar_count)) {
    if (!names.insert(scalar.name).second) bad_argument(formatted("scalar '{}' is given twice", scalar.name));
    schema.scalar_names.emplace_back(scalar.name);
  }
  std::vector<std::byte> encoded = protocol::encode(schema);
  if (encoded.size() > protocol::kMaxSchemaBytes) {
    bad_argument(formatted("a step's names and shapes take {} bytes, but the limit is {}", encoded.size(),
                           protocol::kMaxSchemaBytes));
  }
  schema_ = std::move(schema);
  encoded_schema_ = std::move(encoded);
  ++schema_version_;
}

}  // namespace monitor::client
