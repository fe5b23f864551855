// Keeps a run's per-tensor detail within its budget: half for the most recent blocks, a quarter for the
// blocks around its first alerts, and a quarter for an even sample of the rest.
#pragma once

#include <cstdint>

namespace monitor::history {

class Database;

// A plain value, so that a transaction can work on a copy and drop it on failure.
class Retention {
 public:
  static constexpr std::uint64_t kStepsAroundAlert = 16;

  Retention() = default;
  Retention(Database& database, std::uint64_t budget_bytes);

  // Counts a block that will not grow any more, and thins older ones to make room.
  void admit(Database& database, std::uint64_t block_bytes);

 private:
  bool retire_oldest(Database& database);
  void halve_sample(Database& database);

  std::uint64_t budget_bytes_ = 0;
  std::uint64_t recent_bytes_ = 0;
  std::uint64_t alert_bytes_ = 0;
  std::uint64_t sample_bytes_ = 0;
  std::uint64_t sample_stride_ = 1;  // the sample is the blocks whose ordinal this divides
};

}  // namespace monitor::history
