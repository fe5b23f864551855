// From the records of a job's ranks to one record of the whole model.
#pragma once

#include <span>

#include "libmonitor/model/summary.hpp"

namespace monitor::model {

inline constexpr std::int32_t kMaxWorldSize = 65536;

// Local gradients go by their tensor's name behind this, since a step's names are unique.
inline constexpr std::string_view kLocalPrefix = "local/";

// Completes a rank's record as it arrives, so that it can be merged even when its detail is gone.
// `omits_replicas` says that the scan left replicas out of the norm.
void add_share(StepRecord& record, bool omits_replicas, std::string device);

struct RankStep {
  std::int32_t rank = 0;
  StepSummary step;
  StepRecord record;  // only its schema and detail are used, and it may have neither
};

// Keeps what it has worked out about the ranks' schemas, which most steps share.
class Merger {
 public:
  explicit Merger(std::int32_t world_size);
  ~Merger();
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  // `parts` are the records of one step, at least one, by rising rank. Shards become their whole tensor, with
  // its indices. Replicas count once, and a damaged one stands in for its owner. Whole tensors of one name
  // that several ranks own are stacked along a new first axis, or named NAME@RANK where they cannot be. Loss
  // and scalars are means. The result has detail if every part has, and no sequence number yet.
  StepRecord merge(std::span<const RankStep> parts);

 private:
  struct Plan;

  void merge_detail(std::span<const RankStep> parts, StepRecord& merged);

  std::int32_t world_size_;
  std::unique_ptr<Plan> plan_;
  std::shared_ptr<const Schema> schema_;
};

// "rank 3", "ranks 0-3 and 6"; a long list is cut. The ranks rise.
std::string ranks_text(std::span<const std::int32_t> ranks);

}  // namespace monitor::model
