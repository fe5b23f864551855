// Lines up the ranks' records by step, and merges each step once no rank is worth waiting for.
#pragma once

#include <map>

#include "daemon/jobs/launches.hpp"
#include "libmonitor/model/baseline.hpp"
#include "libmonitor/model/merge.hpp"

namespace monitor::daemon {

// Orders a rank's records. Step numbers alone would not do, since they may repeat or go back.
struct StepKey {
  std::uint64_t round = 0;  // how often the number has not risen
  std::int64_t step = -1;

  [[nodiscard]] StepKey next(std::int64_t number) const { return {round + (number <= step ? 1 : 0), number}; }
  auto operator<=>(const StepKey&) const = default;
};

// How far a rank's records have been merged.
struct Cursor {
  std::string id;
  std::int32_t rank = 0;
  std::uint64_t sequence = 0;
  StepKey key;
};

// A batch of a rank's records. A deque would allocate for each, since they are large.
class StepQueue {
 public:
  StepQueue() = default;
  explicit StepQueue(std::vector<model::RankStep> steps) : steps_(std::move(steps)) {}

  [[nodiscard]] bool empty() const { return next_ == steps_.size(); }
  [[nodiscard]] const model::RankStep& front() const { return steps_[next_]; }
  model::RankStep& pop() { return steps_[next_++]; }

 private:
  std::vector<model::RankStep> steps_;
  std::size_t next_ = 0;
};

struct Track {
  Member member;
  Cursor cursor;
  StepQueue queue;  // read, and not yet merged
  std::uint64_t alerts_read = 0;
  bool may_have_alerts = true;
  std::optional<std::int64_t> behind_since_ns;
  model::Baseline usual_ratio{model::Baseline::kDefaultWindow};  // of its norm to the ranks' median

  [[nodiscard]] bool has_unread() const {
    return queue.empty() && cursor.sequence < member.row.steps + member.row.gap_steps;
  }
};

class Aligner {
 public:
  // A node expects only the ranks that it has a track for, and a whole job all.
  Aligner(std::int32_t world_size, bool is_node)
      : world_size_(world_size), is_node_(is_node), merger_(world_size) {}

  // The next step, with its sequence number. Nothing while a track has unread records, or a rank is awaited.
  std::optional<model::StepRecord> next(std::int64_t now_ns);

  void start_over();

  std::map<std::int32_t, Track> tracks;
  std::uint64_t sequence = 0;
  StepKey last;
  bool has_missed = false;  // a record came after its step had been merged without it

 private:
  std::optional<StepKey> earliest();
  bool must_wait(std::int64_t now_ns);
  void find_outlier(std::span<const model::RankStep> parts, model::Coverage& coverage);

  std::int32_t world_size_;
  bool is_node_;
  model::Merger merger_;
};

}  // namespace monitor::daemon
