// Which history files are one job. Every rank writes a file of its own, so no two nodes ever write the same.
#pragma once

#include "libmonitor/query/ranks.hpp"

namespace monitor::daemon {

// A rank's file, and where it lies.
struct Member : query::FileRow {
  std::string peer;  // the socket of another daemon, or empty for this one's folder
};

// The ranks that were started together, by rising rank. A process that is no part of a job is one too.
using Launch = std::vector<Member>;

// The attempts of one run, oldest first.
using Job = std::vector<Launch>;

// By the start of their last attempts. A file that several daemons list counts once.
std::vector<Job> group(std::vector<Member> files);

query::RunRow row_of(const Launch& launch);
query::RunRow row_of(const Job& job);

bool holds(const Job& job, const std::string& id);

inline bool has_ended(const query::RunRow& row) {
  return row.state != query::RunState::running && row.state != query::RunState::stalled;
}

// Whether two processes may be ranks of one launch.
bool is_alike(const query::RunRow& a, const query::RunRow& b);

// Of two ranks that have died, whether the first is more likely the cause: the rest are killed after it.
bool died_first(const query::RunRow& a, const query::RunRow& b);

}  // namespace monitor::daemon
