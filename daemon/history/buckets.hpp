// Steps gathered into buckets whose width is a power of two.
#pragma once

#include <array>
#include <map>

#include "libmonitor/model/summary.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::history {

// The history keeps buckets of 2^shift steps ready for these shifts, so a wide query reads no blocks.
inline constexpr std::array kStoredShifts{4, 8, 12, 16};

// The step number at which a gap before this step is counted; its own when there is none.
std::int64_t gap_step_of(const model::StepSummary& step);

struct ScalarExtent {
  std::string name;
  std::optional<query::Extent> finite;
  bool non_finite = false;
};

struct StepBucket {
  query::Bucket totals;
  std::vector<ScalarExtent> scalars;

  void take(const StepBucket& other);
};

// Buckets of 2^shift steps over a range, which begins and ends with one.
struct Zoom {
  query::StepRange range;
  int shift = 0;

  // The narrowest buckets of which at most `buckets` cover `wanted`.
  static Zoom of(query::StepRange wanted, std::uint64_t buckets);

  [[nodiscard]] std::uint64_t width() const { return std::uint64_t{1} << shift; }
};

class Buckets {
 public:
  explicit Buckets(int shift) : shift_(shift) {}

  void add(const model::StepSummary& step);
  void add(const StepBucket& narrower);

  // By cell, which is the step number shifted right.
  [[nodiscard]] const std::map<std::int64_t, StepBucket>& cells() const { return cells_; }

 private:
  int shift_;
  std::map<std::int64_t, StepBucket> cells_;
};

}  // namespace monitor::history
