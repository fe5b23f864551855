// The story of a run or a step, from its history alone.
#pragma once

#include "daemon/history/reader.hpp"
#include "libmonitor/query/explanation.hpp"

namespace monitor::explain {

class NoSuchStep : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Question {
  std::optional<std::int64_t> step;     // default: the whole run
  std::optional<std::int32_t> attempt;  // default: the last, or the last that has the step
};

// `reader` has all the attempts of `run`.
query::Explanation explain(const query::RunRow& run, const history::Reader& reader, const Question& question,
                           std::int64_t now_ns);

}  // namespace monitor::explain
