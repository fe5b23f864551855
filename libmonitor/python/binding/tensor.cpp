#include "libmonitor/python/binding/tensor.hpp"

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_map>

namespace monitor::python {
namespace {

using nb::exception_type;

struct NamedDType {
  std::uint8_t code;
  std::uint8_t bits;
  monitor_dtype dtype;
};

constexpr std::array<NamedDType, 6> kDTypes{{{kDLFloat, 32, MONITOR_FLOAT32},
                                             {kDLBfloat, 16, MONITOR_BFLOAT16},
                                             {kDLFloat, 16, MONITOR_FLOAT16},
                                             {kDLFloat, 64, MONITOR_FLOAT64},
                                             {kDLFloat8_e4m3fn, 8, MONITOR_FLOAT8_E4M3},
                                             {kDLFloat8_e5m2, 8, MONITOR_FLOAT8_E5M2}}};

// Not an optional, which the compiler builds bytewise and then reads whole, stalling for each tensor.
const NamedDType* named(DLDataType element) {
  for (const NamedDType& each : kDTypes) {
    if (element.code == each.code && element.bits == each.bits && element.lanes == 1) return &each;
  }
  return nullptr;
}

const DLPackExchangeAPI* exchange_api_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* api =
      static_cast<const DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  const bool usable =
      api->header.version.major == DLPACK_MAJOR_VERSION && api->dltensor_from_py_object_no_sync != nullptr;
  return usable ? api : nullptr;
}

Producer inspect(nb::handle type) {
  const nb::object framework = helper("framework_of")(type);
  if (framework.is_none()) return {};
  return {framework, exchange_api_of(type), nb::cast<bool>(framework.attr("has_memory")(type)),
          nb::cast<bool>(framework.attr("writable"))};
}

monitor_device device_of(int type, int index, const Label& label) {
  if (type == kDLCUDA || type == kDLCUDAManaged) return {MONITOR_CUDA, index};
  if (type != kDLCPU && type != kDLCUDAHost) {
    label.refuse(
        exception_type::value_error,
        "it is in neither host nor CUDA memory, but on DLPack's device type " + std::to_string(type));
  }
  return {MONITOR_HOST, 0};
}

// Copies the layout, which the producer may change or free as soon as Python code runs.
void copy_description(const DLTensor& from, const Label& label, Tensor& tensor) {
  if (from.ndim > MONITOR_MAX_RANK) {
    label.refuse(exception_type::value_error, "its rank is " + std::to_string(from.ndim) +
                                                  ", and the limit is " + std::to_string(MONITOR_MAX_RANK));
  }
  tensor.data = from.data != nullptr ? static_cast<std::byte*>(from.data) + from.byte_offset : nullptr;
  tensor.device = device_of(from.device.device_type, from.device.device_id, label);
  tensor.element = from.dtype;
  tensor.rank = from.ndim;
  std::int64_t dense = 1;
  for (int axis = from.ndim - 1; axis >= 0; dense *= from.shape[axis--]) {
    tensor.shape[axis] = from.shape[axis];
    tensor.strides[axis] = from.strides != nullptr ? from.strides[axis] : dense;
  }
}

// DLPack drops the lazy signs of PyTorch's `z.conj()` and `z.conj().imag`. The second skips the real parts,
// so the common tensors need not be asked.
bool may_be_negated(const Tensor& tensor) {
  if (tensor.element.code == kDLComplex) return true;
  return std::ranges::none_of(std::span(tensor.strides).first(tensor.rank),
                              [](std::int64_t stride) { return stride % 2 != 0; });
}

[[noreturn, gnu::noinline]] void refuse_dtype(const Tensor& tensor, const Label& label) {
  const char* found = tensor.is_integral()                ? "integers or booleans"
                      : tensor.element.code == kDLComplex ? "complex"
                                                          : "of an unsupported format";
  label.refuse(exception_type::type_error,
               std::string("its elements are ") + found +
                   ", and must be float64, float32, float16, bfloat16, float8_e4m3fn or float8_e5m2");
}

// DLPack spells CUDA's legacy default stream as 1.
nb::object stream_argument(const Tensor& tensor) {
  if (!tensor.on_gpu()) return nb::none();
  return nb::int_(std::max<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(tensor.stream), 1));
}

}  // namespace

nb::object helper(const char* name) { return nb::module_::import_("libmonitor._frameworks").attr(name); }

const Producer& producer_of(nb::handle object) {
  // The GIL guards these. Each key holds a reference, so that no other type can take its address.
  static auto& known = *new std::unordered_map<PyObject*, Producer>;
  static const std::pair<PyObject* const, Producer>* last = nullptr;
  const nb::handle type = object.type();
  if (last == nullptr || last->first != type.ptr()) {
    auto found = known.find(type.ptr());
    if (found == known.end()) {
      Producer producer = inspect(type);
      found = known.emplace(type.inc_ref().ptr(), std::move(producer)).first;
    }
    last = &*found;
  }
  return last->second;
}

void Label::refuse(exception_type type, const std::string& cause) const {
  std::string subject = role;
  if (name != nullptr) {
    subject += std::string(" '") + name + "'";
  } else if (index) {
    subject += " " + std::to_string(*index);
  }
  throw nb::builtin_exception(type, (subject + ": " + cause).c_str());
}

bool Tensor::is_integral() const {
  return element.code == kDLInt || element.code == kDLUInt || element.code == kDLBool;
}

std::int64_t Tensor::count() const {
  return std::reduce(shape.begin(), shape.begin() + rank, std::int64_t{1}, std::multiplies());
}

std::optional<monitor_dtype> Tensor::dtype() const {
  const NamedDType* found = named(element);
  return found != nullptr ? std::optional(found->dtype) : std::nullopt;
}

void Tensor::split_complex(const Label& label) {
  if (element.code != kDLComplex) return;
  if (rank == MONITOR_MAX_RANK)
    label.refuse(exception_type::value_error, "it is complex, and its rank leaves no axis for the two parts");
  element = {kDLFloat, static_cast<std::uint8_t>(element.bits / 2), 1};
  for (std::int64_t& stride : std::span(strides).first(rank)) stride *= 2;
  shape[rank] = 2;
  strides[rank++] = 1;
}

monitor_dtype Tensor::checked_dtype(const Label& label) const {
  const NamedDType* found = named(element);
  if (found == nullptr) refuse_dtype(*this, label);
  return found->dtype;
}

monitor_view Tensor::view(const Label& label) const {
  return {data, device, checked_dtype(label), rank, shape.data(), strides.data()};
}

monitor_mutable_view Tensor::mutable_view(const Label& label) const {
  if (!writable) label.refuse(exception_type::value_error, "it is read-only");
  return {data, device, checked_dtype(label), rank, shape.data(), strides.data()};
}

void* Tensor::storage(std::size_t size, const Label& label) const {
  const bool dense = count() == 1 || (rank == 1 && strides[0] == 1);
  if (!writable || !dense || bytes() != size) {
    label.refuse(exception_type::value_error,
                 "it must be a writable, dense vector of " + std::to_string(size) + " bytes");
  }
  return data;
}

void Reader::read(nb::handle object, const Label& label, nb::handle convert, Tensor& tensor) {
  if (object.is_none()) return;
  const Producer& producer = producer_of(object);
  if (!producer.framework.is_valid())
    label.refuse(exception_type::type_error,
                 "its type is " + name_of_type(object) + ", which is not a DLPack tensor");
  std::string cause;
  try {
    if (producer.has_memory && describe(object, producer, label, tensor)) {
      if (!may_be_negated(tensor) || !nb::cast<bool>(producer.framework.attr("is_negated")(object))) return;
      cause = "its memory holds other signs than it shows; call resolve_conj() and resolve_neg() first";
    } else {
      cause =
          "this " + name_of_type(object) + " has no memory of its own; pass the tensor that holds its values";
    }
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    cause = nb::str(error.value()).c_str();
    cause = "DLPack cannot describe it: " + cause.substr(0, cause.find('\n'));
  }
  if (!convert.is_valid() || convert.is_none()) label.refuse(exception_type::type_error, cause);
  tensor = read(convert(object), label);
}

// False when the tensor has elements but no address.
bool Reader::describe(nb::handle object, const Producer& producer, const Label& label, Tensor& tensor) {
  tensor.producer = &producer;
  tensor.writable = producer.writable;
  if (producer.api != nullptr) {
    DLTensor described{.device = {kDLCPU, 0}};
    if (producer.api->dltensor_from_py_object_no_sync(object.ptr(), &described) != 0)
      throw nb::python_error();
    copy_description(described, label, tensor);
    tensor.owner = nb::borrow(object);
    if (tensor.on_gpu()) find_stream(tensor.device.index, tensor);
  } else {
    describe_capsule(object, label, tensor);
  }
  return tensor.data != nullptr || tensor.count() == 0;
}

// The capsule is left unconsumed, so that dropping it is what releases the tensor.
void Reader::describe_capsule(nb::handle object, const Label& label, Tensor& tensor) {
  static const nb::handle device_method = PyUnicode_InternFromString("device_of");
  static const nb::handle export_method = PyUnicode_InternFromString("export");
  const nb::handle framework = tensor.producer->framework;
  const nb::object place = framework.attr(device_method)(object);
  tensor.device = device_of(nb::cast<int>(place[0]), nb::cast<int>(place[1]), label);
  if (tensor.on_gpu()) find_stream(tensor.device.index, tensor);

  const nb::object exported = framework.attr(export_method)(object, stream_argument(tensor));
  tensor.owner = exported[0];
  PyObject* const capsule = tensor.owner.ptr();
  if (PyCapsule_IsValid(capsule, "dltensor_versioned") != 0) {
    const auto* managed =
        static_cast<const DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    if (managed->version.major != DLPACK_MAJOR_VERSION)
      label.refuse(exception_type::type_error, "its DLPack version is not 1");
    // Writing to a copy would change nothing.
    if ((managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0)
      tensor.writable = false;
    copy_description(managed->dl_tensor, label, tensor);
  } else {
    const auto* managed = static_cast<const DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    if (managed == nullptr) throw nb::python_error();
    copy_description(managed->dl_tensor, label, tensor);
  }
  if (const nb::object code = exported[1]; !code.is_none())
    tensor.element.code = nb::cast<std::uint8_t>(code);
}

void Reader::find_stream(int device, Tensor& tensor) {
  const Producer& producer = *tensor.producer;
  if (stream_producer_ != &producer || stream_device_ != device) {
    if (producer.api != nullptr) {
      if (producer.api->current_work_stream(kDLCUDA, device, &stream_.emplace()) != 0)
        throw nb::python_error();
    } else {
      const auto current =
          nb::cast<std::optional<std::uintptr_t>>(producer.framework.attr("current_stream")(device));
      stream_ = current ? std::optional(reinterpret_cast<void*>(*current)) : std::nullopt;
    }
    stream_producer_ = &producer;
    stream_device_ = device;
  }
  tensor.stream = stream_.value_or(nullptr);
  tensor.stream_is_current = stream_.has_value();
}

}  // namespace monitor::python
