// What the history's blobs hold. A block is a zstd frame of entries, one after another.
#pragma once

#include <string>
#include <string_view>

#include "daemon/history/buckets.hpp"

namespace monitor::history {

std::string compress(std::string_view entries);

// Each adds one entry to a block that is not yet compressed.
void add_summary(std::string& entries, const model::StepSummary& step);
void add_detail(std::string& entries, const model::StepRecord& record);

// The rest throw when the bytes are damaged.
std::vector<model::StepSummary> read_summaries(std::string_view block);

// One block of detail, whose steps are read in the order of their sequence numbers.
class DetailBlock {
 public:
  explicit DetailBlock(std::string_view block);

  // The record as it was received. Without `histograms` its tensors have no bins.
  model::StepRecord read(const model::StepSummary& step, bool histograms);

 private:
  std::string entries_;
  std::size_t next_ = 0;
};

// What is left of a record without its detail. Its schema names only the scalars. It is `known`, which is
// replaced when those have changed.
model::StepRecord record_without_detail(const model::StepSummary& step,
                                        std::shared_ptr<const model::Schema>& known);

std::string encode_bucket(const StepBucket& bucket);
StepBucket decode_bucket(std::string_view bytes);

}  // namespace monitor::history
