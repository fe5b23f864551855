// Steps gathered into buckets whose width is a power of two.
#pragma once

#include <array>
#include <map>

#include "libmonitor/model/summary.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::history {

// The history keeps buckets of 2^shift steps ready for these shifts, so a wide query reads no blocks.
inline constexpr std::array kStoredShifts{6, 12, 18};

// The step number at which a gap before this step is counted; its own when there is none.
std::int64_t gap_step_of(const model::StepSummary& step);

query::Bucket merge(query::Bucket a, const query::Bucket& b);

class Buckets {
 public:
  explicit Buckets(int shift) : shift_(shift) {}

  void add(const model::StepSummary& step);
  void add(const query::Bucket& narrower);

  // By cell, which is the step number shifted right.
  [[nodiscard]] const std::map<std::int64_t, query::Bucket>& cells() const { return cells_; }

 private:
  int shift_;
  std::map<std::int64_t, query::Bucket> cells_;
};

}  // namespace monitor::history
