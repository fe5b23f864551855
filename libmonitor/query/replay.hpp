// What a config would have said of a stored run.
#pragma once

#include "libmonitor/query/rows.hpp"

namespace monitor::query {

struct Replay {
  std::vector<Alert> alerts;
  std::uint64_t steps = 0;
  std::uint64_t steps_without_detail = 0;  // thinned or dropped, so rules on tensors did not see them
};

}  // namespace monitor::query
