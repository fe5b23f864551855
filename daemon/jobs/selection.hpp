// Which steps of a large job a reader merges with their tensors. All of them could take hours to read.
#pragma once

#include <span>

#include "daemon/history/reader.hpp"

namespace monitor::daemon {

// Of one rank's blocks, oldest first, those that fit the budget: the latest, those about the alerts, the
// worst alerts first, and an even sample. The ranges rise, and the last has no end.
std::vector<query::StepRange> select_detail(std::span<const history::WholeSteps> blocks,
                                            std::vector<model::Alert> alerts, std::uint64_t budget_bytes);

}  // namespace monitor::daemon
