// Judges stored steps again, with the judge that live runs have.
#pragma once

#include "daemon/history/reader.hpp"
#include "daemon/rules/rules.hpp"
#include "libmonitor/query/replay.hpp"

namespace monitor::daemon {

// What `rules` would have said of a run. Each attempt starts afresh, as it did then.
query::Replay replay(const history::Reader& reader, const query::RunRow& run,
                     const std::vector<model::Rule>& rules);

// Brings a new judge to where the run's last one was: to its saved state, and through the steps since.
void catch_up(Judge& judge, const history::Reader& reader);

}  // namespace monitor::daemon
