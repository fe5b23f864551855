// A list's tensors, device by device.
#pragma once

#include <algorithm>

#include "libmonitor/python/binding/groups.hpp"
#include "libmonitor/python/binding/work.hpp"

namespace monitor::python {

struct Share {
  Work work;
  std::vector<const Member*> members;

  template <typename View>
  [[nodiscard]] std::vector<View> views(View (Tensor::*view)(const Label&) const) const {
    std::vector<View> all;
    all.reserve(members.size());
    for (const Member* member : members) all.push_back((member->tensor.*view)(member->label));
    return all;
  }
};

// Absent tensors are in none.
inline std::vector<Share> shares_of(Reader& reader, const std::vector<Member>& members) {
  std::vector<Share> shares;
  for (const Member& member : members) {
    const Tensor& tensor = member.tensor;
    if (!tensor.owner.is_valid()) continue;
    const auto found = std::ranges::find_if(
        shares, [&](const Share& share) { return same_device(share.work.device(), tensor.device); });
    Share& share = found != shares.end() ? *found : shares.emplace_back(Work(reader, tensor.device));
    share.work.add(tensor);
    share.members.push_back(&member);
  }
  return shares;
}

}  // namespace monitor::python
