#include "daemon/rules/ranks.hpp"

#include <algorithm>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/merge.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

using model::Coverage;
using model::ranks_text;

double figure_of(const StepFacts& facts, auto read) {
  const auto& coverage = facts.step->ranks.coverage;
  return coverage ? static_cast<double>(read(*coverage)) : kNoFigure;
}

std::optional<std::int32_t> only_one(const std::vector<std::int32_t>& ranks) {
  return ranks.size() == 1 ? std::optional(ranks.front()) : std::nullopt;
}

void name_ranks(model::Alert& alert, Blame blame, const Coverage& coverage) {
  if (blame == Blame::outlier && coverage.outlier) {
    alert.rank = coverage.outlier->rank;
    alert.message += formatted(": that of rank {} is too {}", coverage.outlier->rank,
                               coverage.outlier->factor > 1 ? "high" : "low");
  } else if (blame == Blame::mismatch && coverage.mismatch) {
    const model::Mismatch& mismatch = *coverage.mismatch;
    alert.rank = only_one(mismatch.ranks);
    alert.tensor = mismatch.tensor;
    alert.message += formatted(": {} on {}", mismatch.tensor, ranks_text(mismatch.ranks));
    if (mismatch.tensor_count > 1)
      alert.message += ", and " + model::counted(mismatch.tensor_count - 1, "more tensor");
  } else if (blame == Blame::missing && !coverage.missing.empty()) {
    alert.rank = only_one(coverage.missing);
    alert.message += ": there is no record of " + ranks_text(coverage.missing);
  } else if (blame == Blame::damaged_tensor) {
    alert.rank = only_one(coverage.damaged);  // describe_damage() has the words
  } else if (blame == Blame::origin && coverage.is_origin) {
    alert.rank = only_one(coverage.damaged);
    alert.message += " on " + ranks_text(coverage.damaged);
  }
}

}  // namespace

double damaged_ranks(const StepFacts& facts) {
  return figure_of(facts, [&](const Coverage& all) {
    return facts.step->totals.non_finite_count > 0 ? all.damaged.size() : 0;
  });
}

double rank_norm_ratio(const StepFacts& facts) {
  return figure_of(facts, [](const Coverage& all) {
    return all.outlier ? std::max(all.outlier->factor, 1 / all.outlier->factor) : kNoFigure;
  });
}

double differing_replicas(const StepFacts& facts) {
  if (!facts.step->has_detail) return kNoFigure;
  return figure_of(facts, [](const Coverage& all) { return all.mismatch ? all.mismatch->tensor_count : 0; });
}

double missing_ranks(const StepFacts& facts) {
  return figure_of(facts, [](const Coverage& all) { return all.missing.size(); });
}

void add_ranks(model::Alert& alert, Blame blame, const model::StepSummary& step) {
  const auto& coverage = step.ranks.coverage;
  if (!coverage) return;
  name_ranks(alert, blame, *coverage);
  if (!coverage->is_complete() && blame != Blame::missing) {
    alert.message +=
        formatted(" (the figures cover only {} of the {} ranks)", coverage->rank_count, coverage->world_size);
  }
}

}  // namespace monitor::daemon
