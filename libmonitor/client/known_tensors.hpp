// A copy of the last list of tensors that was found valid, packed so that the next is compared in one sweep.
#pragma once

#include <monitor/monitor.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace monitor::client {

class KnownTensors {
 public:
  void assign(std::span<const monitor_tensor> tensors) {
    heads_.clear();
    axes_.clear();
    names_.clear();
    for (const monitor_tensor& tensor : tensors) {
      heads_.push_back(head_of(tensor, std::strlen(tensor.name)));
      names_.append(tensor.name).push_back('\0');
      for (const std::int64_t* list : lists_of(tensor)) {
        if (list != nullptr) axes_.insert(axes_.end(), list, list + tensor.rank);
      }
    }
  }

  // Whether tensors that have not been checked differ from the known ones by no more than their addresses.
  [[nodiscard]] bool are_like(std::span<const monitor_tensor> tensors) const {
    if (tensors.size() != heads_.size()) return false;
    const Head* head = heads_.data();
    const std::int64_t* axis = axes_.data();
    const char* name = names_.data();
    for (const monitor_tensor& tensor : tensors) {
      if (head_of(tensor, head->name_bytes) != *head || tensor.name == nullptr ||
          std::strcmp(tensor.name, name) != 0) {
        return false;
      }
      name += head++->name_bytes + 1;
      for (const std::int64_t* list : lists_of(tensor)) {
        // So short that a call of memcmp would be most of the work.
        for (int place = 0; list != nullptr && place < tensor.rank; ++place) {
          if (list[place] != *axis++) return false;
        }
      }
    }
    return true;
  }

 private:
  struct Head {
    std::int32_t device_type, device_index, dtype, kind, rank, role;
    std::uint32_t given;  // a bit for each pointer that is not null
    std::uint32_t name_bytes;

    bool operator==(const Head&) const = default;
  };

  static std::array<const std::int64_t*, 4> lists_of(const monitor_tensor& tensor) {
    return {tensor.shape, tensor.strides, tensor.global_shape, tensor.shard_offset};
  }

  static Head head_of(const monitor_tensor& tensor, std::uint32_t name_bytes) {
    std::uint32_t given = tensor.data != nullptr ? 1 : 0;
    for (const std::int64_t* list : lists_of(tensor)) given = 2 * given + (list != nullptr ? 1 : 0);
    return {tensor.device.type, tensor.device.index, tensor.dtype, tensor.kind,
            tensor.rank,        tensor.role,         given,        name_bytes};
  }

  std::vector<Head> heads_;
  std::vector<std::int64_t> axes_;
  std::string names_;
};

}  // namespace monitor::client
