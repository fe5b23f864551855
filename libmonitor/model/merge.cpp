#include "libmonitor/model/merge.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/core/formatted.hpp"
#include "kernels/core/placing.hpp"
#include "libmonitor/model/merge_plan.hpp"

namespace monitor::model {
namespace {

using kernels::Partial;
using kernels::Totals;
using Parts = std::span<const RankStep>;

const TensorResult& result_of(Parts parts, Holder holder) {
  return parts[holder.part].record.tensors[holder.place];
}

bool has_detail(const StepRecord& record) {
  return record.schema && record.tensors.size() == record.schema->tensors.size() &&
         (!record.tensors.empty() || record.totals.tensor_count == 0);
}

Totals totals_where(const StepRecord& record, auto is_wanted) {
  Totals totals;
  for (std::size_t place = 0; place < record.tensors.size(); ++place) {
    if (is_wanted(record.schema->tensors[place]))
      totals = merge(totals, totals_of(record.tensors[place].partial, place));
  }
  return totals;
}

// Sums are compared loosely, since their last bits depend on how a device cuts up its work. The rest is
// exact.
bool look_alike(const TensorResult& a, const TensorResult& b) {
  constexpr double kTolerance = 2e-6;
  const auto exact = [](const Partial& p) {
    return std::tie(p.count, p.nan_count, p.pos_inf_count, p.neg_inf_count, p.zero_count, p.first_non_finite,
                    p.argmin, p.argmax, p.min, p.max);
  };
  return exact(a.partial) == exact(b.partial) && (!a.bins || !b.bins || a.bins == b.bins) &&
         !(std::abs(a.partial.l1_norm - b.partial.l1_norm) > kTolerance * a.partial.l1_norm);
}

// Boyer and Moore's vote finds the majority, if there is one.
std::vector<std::int32_t> dissenters(Parts parts, const Piece& piece) {
  if (piece.holders.size() < 2) return {};
  const TensorResult* leader = nullptr;
  std::size_t lead = 0;
  for (const Holder holder : piece.holders) {
    if (lead == 0) leader = &result_of(parts, holder);
    const bool agrees = lead == 0 || look_alike(*leader, result_of(parts, holder));
    lead = agrees ? lead + 1 : lead - 1;
  }
  if (lead == piece.holders.size()) return {};
  std::vector<std::int32_t> all;
  std::vector<std::int32_t> others;
  for (const Holder holder : piece.holders) {
    all.push_back(parts[holder.part].rank);
    if (!look_alike(*leader, result_of(parts, holder))) others.push_back(all.back());
  }
  std::vector<std::int32_t>& named = 2 * others.size() < all.size() ? others : all;
  std::ranges::sort(named);
  return named;
}

void compare_replicas(Parts parts, const Assembly& assembly, std::optional<Mismatch>& mismatch) {
  for (const Piece& piece : assembly.pieces) {
    auto ranks = dissenters(parts, piece);
    if (ranks.empty()) continue;
    if (!mismatch) mismatch = {std::move(ranks), assembly.whole.name};
    ++mismatch->tensor_count;
    return;
  }
}

Holder representative(Parts parts, const Piece& piece) {
  const auto damaged = std::ranges::find_if(
      piece.holders, [&](Holder holder) { return result_of(parts, holder).partial.non_finite_count() > 0; });
  return damaged != piece.holders.end() ? *damaged : piece.holders.front();
}

// With the indices of the whole. `before` is how many elements are stacked ahead of it.
Partial placed(const Partial& partial, const TensorInfo& tensor, std::uint64_t before) {
  if (!tensor.global_shape.empty() && tensor.global_shape != tensor.shape) {
    return kernels::placed(partial, tensor.shape, tensor.shard_offset, tensor.global_shape);
  }
  Partial moved = partial;
  for (std::uint64_t* index : {&moved.first_non_finite, &moved.argmin, &moved.argmax}) {
    if (*index != kernels::kNoIndex) *index += before;
  }
  return moved;
}

TensorResult assemble(Parts parts, const Assembly& assembly, kernels::HistogramSum& histogram) {
  TensorResult whole;
  bool has_bins = true;
  for (const Piece& piece : assembly.pieces) {
    const Holder holder = representative(parts, piece);
    const TensorResult& result = result_of(parts, holder);
    const TensorInfo& tensor = parts[holder.part].record.schema->tensors[holder.place];
    whole.partial =
        merge(whole.partial, placed(result.partial, tensor, assembly.is_stacked ? whole.partial.count : 0));
    if (assembly.pieces.size() == 1) return {whole.partial, result.bins};
    if (result.bins) histogram.add(*result.bins);
    has_bins = has_bins && result.bins;
  }
  histogram.take(whole.bins.emplace());
  if (!has_bins) whole.bins.reset();
  return whole;
}

// For want of detail. Where no rank here owns anything, one rank's replicas stand in.
Totals totals_from_shares(Parts parts, Coverage& coverage) {
  Totals totals;
  std::uint64_t most_held = 0;
  for (const RankStep& part : parts) {
    const auto& share = part.step.ranks.share;
    if (share) most_held = std::max(most_held, share->held_non_finite);
    if (share && share->owned) {
      totals = merge(totals, *share->owned);
    } else {
      --coverage.rank_count;
    }
  }
  if (const StepSummary& first = parts.front().step;
      totals.tensor_count == 0 && first.ranks.share && !first.ranks.share->is_local) {
    totals = first.totals;
  }
  if (totals.non_finite_count == 0 && most_held > 0) {
    totals.non_finite_count = totals.first_bad_count = most_held;
    totals.bad_tensor_count = 1;
  }
  totals.first_bad_tensor = kernels::kNoIndex;  // a place in some rank's list
  return totals;
}

// Equal values give that very value.
class Mean {
 public:
  void add(double value) {
    ++count_;
    mean_ = std::isfinite(value) && std::isfinite(mean_) ? mean_ + (value - mean_) / count_ : mean_ + value;
  }
  [[nodiscard]] std::optional<double> value() const {
    return count_ > 0 ? std::optional(mean_) : std::nullopt;
  }

 private:
  double mean_ = 0;
  double count_ = 0;
};

// Gives the scalars' names.
std::vector<std::string> merge_figures(Parts parts, StepRecord& merged) {
  Mean loss;
  std::vector<std::string> names;
  std::vector<Mean> means;
  for (const RankStep& part : parts) {
    const StepSummary& step = part.step;
    merged.time_ns = std::max(merged.time_ns, step.time_ns);
    if (step.placement != Placement::daemon) merged.placement = step.placement;
    if (step.loss) loss.add(*step.loss);
    if (step.skipped) merged.skipped = merged.skipped.value_or(true) && *step.skipped;
    for (const Scalar& scalar : step.scalars) {
      const auto place = static_cast<std::size_t>(std::ranges::find(names, scalar.name) - names.begin());
      if (place == names.size()) {
        names.push_back(scalar.name);
        means.emplace_back();
      }
      means[place].add(scalar.value);
    }
  }
  merged.loss = loss.value();
  for (const Mean& mean : means) merged.scalars.push_back(mean.value().value_or(0));
  return names;
}

std::vector<std::int32_t> ranks_where(Parts parts, auto holds) {
  std::vector<std::int32_t> ranks;
  for (const RankStep& part : parts) {
    if (holds(part.step)) ranks.push_back(part.rank);
  }
  return ranks;
}

// The evidence nearest to the cause wins: local gradients, then losses, then who holds the values now.
void blame(Parts parts, bool is_damaged, Coverage& coverage) {
  const auto is_local = [](const StepSummary& step) {
    return step.ranks.share && step.ranks.share->is_local;
  };
  coverage.damaged = ranks_where(
      parts, [&](const StepSummary& step) { return is_local(step) && step.totals.non_finite_count > 0; });
  if (coverage.damaged.empty()) {
    coverage.damaged =
        ranks_where(parts, [](const StepSummary& step) { return !std::isfinite(step.loss.value_or(0)); });
    if (coverage.damaged.size() == parts.size()) coverage.damaged.clear();
  }
  coverage.is_origin = !coverage.damaged.empty();
  if (!coverage.is_origin && is_damaged) {
    coverage.damaged = ranks_where(parts, [](const StepSummary& step) {
      return step.ranks.share && step.ranks.share->held_non_finite > 0;
    });
    if (coverage.damaged.size() == parts.size()) coverage.damaged.clear();
  }
  for (const RankStep& part : parts) {
    if (!part.step.bad_tensor || (!coverage.damaged.empty() && part.rank != coverage.damaged.front()))
      continue;
    std::string_view name = *part.step.bad_tensor;
    if (is_local(part.step) && name.starts_with(kLocalPrefix)) name.remove_prefix(kLocalPrefix.size());
    coverage.spot = {std::string(name), part.step.bad_coordinates};
    return;
  }
}

// Each tensor's damage as one rank has found it, from the ranks to blame if they have found any.
std::vector<Damage> gather_damage(Parts parts, const Coverage& coverage) {
  constexpr std::size_t kMostTensors = 4;
  std::vector<Damage> gathered;
  for (const bool only_blamed : {true, false}) {
    for (const RankStep& part : parts) {
      if (only_blamed && !std::ranges::binary_search(coverage.damaged, part.rank)) continue;
      for (const Damage& damage : part.step.damage) {
        const bool is_new = !std::ranges::contains(gathered, damage.tensor, &Damage::tensor);
        if (is_new && gathered.size() < kMostTensors && !damage.tensor.starts_with(kLocalPrefix))
          gathered.push_back(damage);
      }
    }
    if (!gathered.empty()) break;
  }
  return gathered;
}

}  // namespace

void add_share(StepRecord& record, bool omits_replicas, std::string device) {
  const auto is_gradient = [](const TensorInfo& tensor) { return tensor.kind == TensorKind::gradient; };
  const auto is_owned = [&](const TensorInfo& tensor) { return is_gradient(tensor) && !tensor.is_replica; };
  const auto is_replica = [&](const TensorInfo& tensor) { return is_gradient(tensor) && tensor.is_replica; };
  const auto& tensors = record.schema->tensors;
  RankShare& share = record.ranks.share.emplace();
  share.held_non_finite = record.totals.non_finite_count;
  share.device = std::move(device);
  if (!has_detail(record)) {
    if (tensors.empty()) return;
    if (std::ranges::none_of(tensors, is_owned)) {
      share.owned = Totals();
    } else if (omits_replicas || std::ranges::none_of(tensors, is_replica)) {
      share.owned = record.totals;
    }
    return;
  }
  share.owned = totals_where(record, is_owned);
  const Totals local = totals_where(
      record, [](const TensorInfo& tensor) { return tensor.kind == TensorKind::local_gradient; });
  share.is_local = local.tensor_count > 0;
  if (share.is_local) {
    record.totals = local;
  } else if (omits_replicas) {
    record.totals = totals_where(record, is_gradient);
  }
}

struct Merger::Plan {
  std::vector<std::pair<std::int32_t, std::shared_ptr<const Schema>>> schemas;  // of the ranks that it is for
  std::vector<Assembly> assemblies;
  kernels::HistogramSum histogram;
};

Merger::Merger(std::int32_t world_size) : world_size_(world_size), plan_(std::make_unique<Plan>()) {}

Merger::~Merger() = default;

StepRecord Merger::merge(Parts parts) {
  const StepSummary& first = parts.front().step;
  StepRecord merged{.step = first.step,
                    .scale_before = first.scale_before,
                    .scale_after = first.scale_after,
                    .marks = first.marks};
  Coverage& coverage = merged.ranks.coverage.emplace(world_size_, static_cast<std::int32_t>(parts.size()));
  std::vector<std::string> scalar_names = merge_figures(parts, merged);
  if (std::ranges::all_of(
          parts, [](const RankStep& part) { return part.step.has_detail && has_detail(part.record); })) {
    merge_detail(parts, merged);
    if (!schema_ || schema_->scalar_names != scalar_names) {
      Schema schema{.scalar_names = std::move(scalar_names)};
      for (const Assembly& assembly : plan_->assemblies) schema.tensors.push_back(assembly.whole);
      schema_ = std::make_shared<const Schema>(std::move(schema));
    }
    merged.schema = schema_;
  } else {
    merged.totals = totals_from_shares(parts, coverage);
    merged.schema = std::make_shared<const Schema>(Schema{.scalar_names = std::move(scalar_names)});
  }
  blame(parts, merged.totals.non_finite_count > 0, coverage);
  merged.damage = gather_damage(parts, coverage);
  return merged;
}

void Merger::merge_detail(Parts parts, StepRecord& merged) {
  const auto is_planned = [](const RankStep& part, const auto& known) {
    return part.rank == known.first &&
           (part.record.schema == known.second || part.record.schema->tensors == known.second->tensors);
  };
  if (!std::ranges::equal(parts, plan_->schemas, is_planned)) {
    plan_->assemblies = plan_merge(parts, std::ssize(parts) == world_size_);
    schema_.reset();
  }
  plan_->schemas.clear();
  for (const RankStep& part : parts) plan_->schemas.emplace_back(part.rank, part.record.schema);

  merged.tensors.reserve(plan_->assemblies.size());
  for (const Assembly& assembly : plan_->assemblies) {
    const std::size_t place = merged.tensors.size();
    const Partial& partial = merged.tensors.emplace_back(assemble(parts, assembly, plan_->histogram)).partial;
    compare_replicas(parts, assembly, merged.ranks.coverage.value().mismatch);
    if (assembly.whole.kind == TensorKind::gradient && (assembly.counts || partial.non_finite_count() > 0)) {
      merged.totals = kernels::merge(merged.totals, totals_of(partial, place));
    }
  }
}

std::string ranks_text(std::span<const std::int32_t> ranks) {
  constexpr std::size_t kMostRanges = 8;
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (ranges.size() == kMostRanges) {
      ranges.push_back(formatted("{} more", ranks.size() - first));
      break;
    }
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(std::to_string(ranks[first]) + (last > first ? "-" + std::to_string(ranks[last]) : ""));
  }
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    text += (i == 0 ? "" : i + 1 < ranges.size() ? ", " : " and ") + ranges[i];
  }
  return text;
}

}  // namespace monitor::model
