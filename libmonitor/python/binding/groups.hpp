// The tensors of a call, from the forms in which Python gives them.
#pragma once

#include <deque>
#include <vector>

#include "libmonitor/python/binding/tensor.hpp"

namespace monitor::python {

// As _tensors.pack_places() lays it out.
struct Place {
  std::int64_t role;
  std::int64_t rank;  // of the two lists, or -1 for a whole tensor
  std::array<std::int64_t, MONITOR_MAX_RANK> global_shape;
  std::array<std::int64_t, MONITOR_MAX_RANK> shard_offset;
};

struct Member {
  Member(const Label& named, monitor_kind of_kind) : label(named), kind(of_kind) {}

  Tensor tensor;
  Label label;
  monitor_kind kind;
  const Place* place = nullptr;
};

class Members {
 public:
  explicit Members(Reader& reader) : reader_(reader) {}

  // A _tensors.Group.
  void add_group(nb::handle group);
  // A Group, a sequence of tensors, or one tensor.
  void add_any(nb::handle tensors);
  // Nested containers. A leaf's name is `prefix` and the keys on the way to it, joined by dots.
  void add_tree(nb::handle tree, const std::string& prefix, monitor_kind kind);

  [[nodiscard]] const std::vector<Member>& list() const { return list_; }

  // The text of a str, valid as long as this object.
  const char* keep_name(nb::handle name);

 private:
  Member& add(nb::handle object, const Label& label, monitor_kind kind, nb::handle convert = {});
  void add_branch(nb::handle key, nb::handle child, monitor_kind kind, int depth);
  void add_node(nb::handle node, monitor_kind kind, int depth);
  void add_leaf(nb::handle leaf, const char* name, monitor_kind kind);

  Reader& reader_;
  std::vector<Member> list_;
  std::vector<nb::object> kept_names_;  // other threads may change the caller's lists during the call
  std::deque<std::string> joined_names_;
  std::string path_;
  std::size_t branches_ = 0;
};

}  // namespace monitor::python
