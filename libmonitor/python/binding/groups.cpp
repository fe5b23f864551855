#include "libmonitor/python/binding/groups.hpp"

#include <algorithm>
#include <memory>
#include <string_view>

namespace monitor::python {
namespace {

constexpr int kMaxDepth = 64;
// Containers that share their children can name billions of tensors in a few bytes.
constexpr std::size_t kMaxBranches = std::size_t{16} * MONITOR_MAX_TENSORS;

// In the order of monitor_kind.
constexpr std::array kKinds{"gradient", "weight", "activation", "optimizer_state", "local_gradient"};

monitor_kind kind_of(nb::handle name) {
  const std::string text = nb::str(name).c_str();
  const auto* found = std::ranges::find(kKinds, std::string_view(text));
  if (found == kKinds.end()) {
    Label{"kind", text.c_str()}.refuse(
        nb::exception_type::value_error,
        "it must be gradient, weight, activation, optimizer_state or local_gradient");
  }
  return static_cast<monitor_kind>(found - kKinds.begin());
}

// The text lives in the str, which encodes it only once.
const char* text_of(nb::handle name) {
  if (!PyUnicode_CheckExact(name.ptr()) && !nb::isinstance<nb::str>(name)) {
    throw nb::type_error((std::string("a name must be a str, not ") + nb::repr(name).c_str()).c_str());
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  if (std::ssize(std::string_view(text)) != size)
    Label{"the name", text}.refuse(nb::exception_type::value_error, "it has a NUL character");
  return text;
}

using Texts = std::vector<const char*>;

// A trainer passes the same long tuple at every step, and perhaps short ones beside it.
std::shared_ptr<const Texts> texts_of(const nb::tuple& names) {
  constexpr std::size_t kFewestKept = 32;
  static auto& kept = *new std::pair<nb::object, std::shared_ptr<const Texts>>;  // the GIL guards it
  if (kept.first.is(names)) return kept.second;
  auto texts = std::make_shared<Texts>();
  texts->reserve(names.size());
  for (const nb::handle name : names) texts->push_back(text_of(name));
  if (texts->size() >= kFewestKept) kept = {names, texts};
  return texts;
}

bool is_tensor(nb::handle object) { return producer_of(object).framework.is_valid(); }

// Absent, with its parameter's shape and dtype where a gradient could have those.
Tensor missing_gradient(Reader& reader, nb::handle parameter, const Label& label) {
  Tensor tensor;
  try {
    if (is_tensor(parameter) && producer_of(parameter).has_memory) tensor = reader.read(parameter, label);
  } catch (const nb::builtin_exception&) {
    return {};  // such as one on the meta device
  }
  if (!tensor.dtype()) return {};
  tensor.owner.reset();
  tensor.data = nullptr;
  return tensor;
}

// `parameter.grad`. A list's parameters mostly share a type, whose getter is then looked up once.
class GradientGetter {
 public:
  nb::object operator()(nb::handle parameter) {
    if (!parameter.type().is(type_)) learn(parameter.type());
    if (get_ == nullptr) return nb::getattr(parameter, name());
    PyObject* const gradient = get_(descriptor_.ptr(), parameter.ptr(), type_.ptr());
    if (gradient == nullptr) throw nb::python_error();
    return nb::steal(gradient);
  }

 private:
  static nb::handle name() {
    static const nb::handle grad = PyUnicode_InternFromString("grad");
    return grad;
  }

  void learn(nb::handle type) {
    type_ = nb::borrow(type);
    descriptor_ = nb::getattr(type, name(), nb::none());
    const bool is_plain = Py_IS_TYPE(descriptor_.ptr(), &PyGetSetDescr_Type) &&
                          nb::type_get_slot(type, Py_tp_getattro) == PyObject_GenericGetAttr;
    get_ = is_plain ? reinterpret_cast<descrgetfunc>(nb::type_get_slot(descriptor_.type(), Py_tp_descr_get))
                    : nullptr;
  }

  nb::object type_;
  nb::object descriptor_;
  descrgetfunc get_ = nullptr;
};

}  // namespace

const char* Members::keep_name(nb::handle name) {
  return text_of(kept_names_.emplace_back(nb::borrow(name)));
}

Member& Members::add(nb::handle object, const Label& label, monitor_kind kind, nb::handle convert) {
  Member& member = list_.emplace_back(label, kind);
  reader_.read(object, label, convert, member.tensor);
  return member;
}

void Members::add_group(nb::handle group) {
  const auto fields = nb::cast<nb::tuple>(group);       // by place, since a name would first be made a str
  const auto names = nb::tuple(nb::handle(fields[0]));  // from any sequence
  const auto tensors = nb::tuple(nb::handle(fields[1]));
  const monitor_kind kind = kind_of(fields[2]);
  const bool read_grad = nb::cast<bool>(fields[3]);
  const nb::object convert = fields[4];
  const auto count = static_cast<Py_ssize_t>(tensors.size());
  if (std::ssize(names) != count) throw nb::value_error("a group needs as many names as tensors");
  kept_names_.push_back(names);
  const Place* places = nullptr;
  if (const nb::object packed = fields[5]; !packed.is_none()) {
    const nb::bytes bytes(kept_names_.emplace_back(packed));
    if (bytes.size() != count * sizeof(Place))
      throw nb::value_error("a group needs as many places as tensors");
    places = static_cast<const Place*>(bytes.data());
  }
  list_.reserve(list_.size() + count);
  GradientGetter gradient_of;
  const std::shared_ptr<const Texts> texts = texts_of(names);
  for (Py_ssize_t place = 0; place < count; ++place) {
    const Label label{"tensor", (*texts)[place]};
    const nb::handle given = PyTuple_GetItem(tensors.ptr(), place);
    const nb::object gradient = read_grad ? gradient_of(given) : nb::object();
    Tensor& tensor = add(read_grad ? gradient : given, label, kind, convert).tensor;
    if (read_grad && !tensor.owner.is_valid()) tensor = missing_gradient(reader_, given, label);
    tensor.split_complex(label);
    if (places != nullptr) list_.back().place = places + place;
  }
}

void Members::add_any(nb::handle tensors) {
  if (is_tensor(tensors)) {
    add(tensors, {"the tensor"}, MONITOR_GRADIENT);
  } else if (nb::hasattr(tensors, "read_grad")) {
    add_group(tensors);
  } else if (nb::isinstance<nb::iterable>(tensors)) {
    for (const nb::handle tensor : tensors)
      add(tensor, {.role = "tensor", .index = list_.size()}, MONITOR_GRADIENT);
  } else {
    throw nb::type_error(
        ("expected a DLPack tensor or a list of them, not " + name_of_type(tensors)).c_str());
  }
}

void Members::add_tree(nb::handle tree, const std::string& prefix, monitor_kind kind) {
  if (tree.is_none()) return;
  path_ = prefix;
  if (is_tensor(tree)) return add_leaf(tree, kKinds[kind], kind);
  add_node(tree, kind, 0);
}

void Members::add_branch(nb::handle key, nb::handle child, monitor_kind kind, int depth) {
  if (list_.size() > MONITOR_MAX_TENSORS || ++branches_ > kMaxBranches) {
    const bool are_tensors = branches_ <= kMaxBranches;
    const std::string limit = std::to_string(are_tensors ? MONITOR_MAX_TENSORS : kMaxBranches);
    throw nb::value_error(
        ("a step has more than " + limit + (are_tensors ? " tensors" : " items in its containers")).c_str());
  }
  const bool is_leaf = child.is_none() || is_tensor(child);
  const nb::object name = PyUnicode_CheckExact(key.ptr()) ? nb::borrow(key) : nb::str(key);
  if (is_leaf && path_.empty()) return add_leaf(child, keep_name(name), kind);
  const std::size_t length = path_.size();
  path_.append(depth > 0 ? "." : "").append(text_of(name));
  if (is_leaf) {
    // A name that is cut here is still refused, and a long key is not copied for each of its leaves.
    add_leaf(child, joined_names_.emplace_back(path_, 0, MONITOR_MAX_NAME_BYTES + 1).c_str(), kind);
  } else {
    add_node(child, kind, depth + 1);
  }
  path_.resize(length);
}

void Members::add_node(nb::handle node, monitor_kind kind, int depth) {
  if (depth > kMaxDepth)
    throw nb::value_error("the containers of tensors are nested too deeply, or hold themselves");
  const nb::object children = PyDict_Check(node.ptr()) ? nb::borrow(node) : helper("children_of")(node);
  if (!children.is_none()) {
    if (depth == 0) {
      list_.reserve(list_.size() + std::min<std::size_t>(nb::len(children), MONITOR_MAX_TENSORS));
      kept_names_.reserve(list_.capacity());
    }
    for (const auto& [key, child] : nb::borrow<nb::dict>(children))
      add_branch(nb::borrow(key), nb::borrow(child), kind, depth);
  } else if (kind == MONITOR_GRADIENT || depth == 0) {
    Label{depth > 0 ? "tensor" : kKinds[kind], depth > 0 ? path_.c_str() : nullptr}.refuse(
        nb::exception_type::type_error,
        "its type is " + name_of_type(node) + ", which is neither a DLPack tensor nor a container");
  }
}

void Members::add_leaf(nb::handle leaf, const char* name, monitor_kind kind) {
  const Label label{"tensor", name};
  Tensor& tensor = add(leaf, label, kind).tensor;
  tensor.split_complex(label);
  // State has counters, token ids and masks among its values.
  if (kind != MONITOR_GRADIENT && tensor.is_integral()) list_.pop_back();
}

}  // namespace monitor::python
