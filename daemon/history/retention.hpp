// Keeps a run's per-tensor data within its budget. docs/history.md gives the shares.
// Both classes are plain values, so that a transaction can work on a copy and drop it on failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <vector>

namespace monitor::history {

class Database;

// Whole detail: the most recent blocks, those around alerts, and an even sample of the rest.
class DetailRetention {
 public:
  static constexpr std::uint64_t kStepsAroundAlert = 16;

  DetailRetention() = default;
  DetailRetention(Database& database, std::uint64_t budget_bytes);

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

// The tree of digests. Its levels get equal room, so each reaches about eight times further back than the one
// below. Single steps stay around alerts, and so do the nodes that lead to them.
class TreeRetention {
 public:
  static constexpr std::uint64_t kStepsAroundAlert = 32;

  TreeRetention() = default;
  TreeRetention(Database& database, std::uint64_t budget_bytes);

  // Counts a node that has been closed.
  void admit(std::size_t level, std::uint64_t node_bytes);
  void make_room(Database& database);

 private:
  void retire_oldest(Database& database, std::size_t level);

  std::uint64_t budget_bytes_ = 0;
  std::uint64_t alert_bytes_ = 0;
  std::vector<std::uint64_t> recent_bytes_;  // by level
};

// Applies retention anew with a smaller budget, and gives the room back to the file system. The file's own
// writer must be gone. A stop leaves the file in order.
void shrink(const std::filesystem::path& file, std::uint64_t budget_bytes, const std::stop_token& stop);

}  // namespace monitor::history
