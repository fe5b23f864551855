// What the history's blobs hold. A block is a zstd frame of entries, one after another.
#pragma once

#include <string>
#include <string_view>

#include "libmonitor/model/summary.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::history {

std::string compress(std::string_view entries);

// Each adds one entry to a block that is not yet compressed.
void add_summary(std::string& entries, const model::StepSummary& step);
void add_detail(std::string& entries, const model::StepRecord& record);

// The rest throw when the bytes are damaged.
std::vector<model::StepSummary> read_summaries(std::string_view block);

struct StepDetail {
  std::vector<model::TensorInfo> tensors;
  std::vector<model::TensorResult> results;
};

StepDetail read_detail(std::string_view block, std::uint64_t sequence);

std::string encode_bucket(const query::Bucket& bucket);
query::Bucket decode_bucket(std::string_view bytes);

}  // namespace monitor::history
