#include "daemon/jobs/aligner.hpp"

#include <algorithm>
#include <cmath>

namespace monitor::daemon {
namespace {

// Longer than it takes a rank to find a new daemon.
constexpr std::int64_t kPatienceNs = 10'000'000'000;

StepKey front_key(const Track& track) { return track.cursor.key.next(track.queue.front().step.step); }

model::RankStep&& take_front(Track& track) {
  track.cursor.key = front_key(track);
  track.cursor.sequence = track.queue.front().step.sequence;
  return std::move(track.queue.pop());
}

}  // namespace

std::optional<StepKey> Aligner::earliest() {
  std::optional<StepKey> key;
  for (auto& [rank, track] : tracks) {
    while (!track.queue.empty() && front_key(track) <= last) {
      take_front(track);
      has_missed = true;
    }
    if (track.has_unread()) return std::nullopt;
    if (!track.queue.empty()) key = std::min(key.value_or(front_key(track)), front_key(track));
  }
  return key;
}

// A slow rank is waited for as long as it records anything. The times are those of storing, so that a reader
// who comes late does not wait all over again.
bool Aligner::must_wait(std::int64_t now_ns) {
  std::int64_t ahead_since_ns = now_ns;
  for (const auto& [rank, track] : tracks) {
    if (!track.queue.empty()) ahead_since_ns = std::min(ahead_since_ns, track.member.row.updated_ns);
  }
  bool waits = false;
  for (auto& [rank, track] : tracks) {
    if (!track.queue.empty()) {
      track.behind_since_ns.reset();
    } else if (!has_ended(track.member.row)) {
      track.behind_since_ns = track.behind_since_ns.value_or(ahead_since_ns);
      waits = waits || now_ns - std::max(*track.behind_since_ns, track.member.row.updated_ns) < kPatienceNs;
    }
  }
  return waits;
}

std::optional<model::StepRecord> Aligner::next(std::int64_t now_ns) {
  const std::optional<StepKey> key = earliest();
  if (!key || must_wait(now_ns)) return std::nullopt;
  std::vector<model::RankStep> parts;
  parts.reserve(tracks.size());
  std::vector<std::int32_t> missing;
  auto later = tracks.lower_bound(0);
  for (std::int32_t rank = 0; rank < world_size_; ++rank) {
    const auto found = later != tracks.end() && later->first == rank ? later++ : tracks.end();
    if (found != tracks.end() && !found->second.queue.empty() && front_key(found->second) == *key) {
      parts.push_back(take_front(found->second));
    } else if (found != tracks.end() || !is_node_) {
      missing.push_back(rank);
    }
  }
  model::StepRecord record = merger_.merge(parts);
  if (auto& coverage = record.ranks.coverage) {
    coverage->missing = std::move(missing);
    find_outlier(parts, *coverage);
  }
  const auto gap = [](const model::RankStep& part) { return part.step.gap_before; };
  record.sequence = sequence += 1 + gap(*std::ranges::min_element(parts, {}, gap));
  last = *key;
  return record;
}

// Gradients from before the all-reduce should be alike. Shards hold different parameters, so each is judged
// by how it usually compares.
void Aligner::find_outlier(std::span<const model::RankStep> parts, model::Coverage& coverage) {
  std::vector<double> norms;
  for (const model::RankStep& part : parts) {
    if (const auto norm = grad_norm_of(part.step)) norms.push_back(*norm);
  }
  if (norms.size() < 2) return;
  const auto median = norms.begin() + (std::ssize(norms) - 1) / 2;
  std::ranges::nth_element(norms, median);
  if (*median == 0) return;
  for (const model::RankStep& part : parts) {
    const auto norm = grad_norm_of(part.step);
    if (!norm) continue;
    double factor = *norm / *median;
    if (const auto& share = part.step.ranks.share; !share || !share->is_local) {
      model::Baseline& usual = tracks.at(part.rank).usual_ratio;
      const double ratio = factor;
      factor = ratio > 0 ? usual.ratio(ratio) : 1;
      usual.add(ratio);
    }
    if (std::isnan(factor)) continue;
    if (!coverage.outlier || std::abs(std::log(factor)) > std::abs(std::log(coverage.outlier->factor))) {
      coverage.outlier = {part.rank, factor};
    }
  }
}

void Aligner::start_over() {
  for (auto& [rank, track] : tracks) track = {track.member, {track.cursor.id, rank}};
  sequence = 0;
  last = {};
  has_missed = false;
}

}  // namespace monitor::daemon
