// What a history file says about its run as a whole.
#pragma once

#include "libmonitor/query/rows.hpp"

namespace monitor::history {

struct Head {
  query::RunRow run;  // its state is `running` for as long as the run is open
  std::optional<std::int64_t> process_birth;
  std::int64_t heartbeat_ns = 0;       // when a daemon last wrote
  std::string config;                  // the user's YAML, as it was last in force
  std::optional<std::string> resumes;  // the id of the run that this file is a later attempt of
};

}  // namespace monitor::history
