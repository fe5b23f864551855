#include "daemon/jobs/selection.hpp"

#include <algorithm>

namespace monitor::daemon {
namespace {

constexpr std::int64_t kStepsAroundAlert = 16;

class Selection {
 public:
  explicit Selection(std::span<const history::WholeSteps> blocks)
      : blocks_(blocks), is_taken_(blocks.size()) {}

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  // Returns whether the block is taken.
  bool take(std::size_t place, std::uint64_t most_bytes) {
    if (is_taken_[place] || bytes_ + blocks_[place].bytes > most_bytes) return is_taken_[place];
    bytes_ += blocks_[place].bytes;
    return is_taken_[place] = true;
  }

  [[nodiscard]] std::vector<query::StepRange> ranges() const {
    std::vector<query::StepRange> ranges;
    for (std::size_t place = 0; place < blocks_.size(); ++place) {
      if (is_taken_[place]) ranges.push_back({blocks_[place].min_step, blocks_[place].max_step});
    }
    ranges.back().to = query::StepRange().to;
    std::ranges::sort(ranges, {}, &query::StepRange::from);  // step numbers may have gone back
    std::vector<query::StepRange> joined{ranges.front()};
    for (const query::StepRange& range : ranges) {
      if (range.from - 1 > joined.back().to) joined.push_back(range);
      joined.back().to = std::max(joined.back().to, range.to);
    }
    return joined;
  }

 private:
  std::span<const history::WholeSteps> blocks_;
  std::vector<bool> is_taken_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::vector<query::StepRange> select_detail(std::span<const history::WholeSteps> blocks,
                                            std::vector<model::Alert> alerts, std::uint64_t budget_bytes) {
  std::uint64_t all_bytes = 0;
  for (const history::WholeSteps& block : blocks) all_bytes += block.bytes;
  if (all_bytes <= budget_bytes) return {{}};

  Selection selection(blocks);
  const auto take_latest = [&](std::uint64_t most_bytes) {
    for (std::size_t end = blocks.size(); end > 0 && selection.take(end - 1, most_bytes);) --end;
  };
  selection.take(blocks.size() - 1, all_bytes);
  take_latest(budget_bytes / 4);
  std::ranges::stable_sort(alerts, std::greater(), &model::Alert::severity);
  for (const model::Alert& alert : alerts) {
    bool fits = true;
    for (const std::int64_t reach : {std::int64_t{0}, kStepsAroundAlert}) {
      for (std::size_t place = 0; place < blocks.size(); ++place) {
        if (blocks[place].min_step - reach <= alert.step && alert.step - reach <= blocks[place].max_step)
          fits = selection.take(place, budget_bytes / 8 * 7) && fits;
      }
    }
    if (!fits) break;
  }
  const std::size_t stride = all_bytes / std::max<std::uint64_t>(budget_bytes / 8, 1) + 1;
  for (std::size_t place = 0; place < blocks.size(); place += stride) selection.take(place, budget_bytes);
  take_latest(budget_bytes);
  return selection.ranges();
}

}  // namespace monitor::daemon
