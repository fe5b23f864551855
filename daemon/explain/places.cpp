// Where the damage is: in which tensors, and in which of their rows and channels.
#include <algorithm>

#include "daemon/explain/story.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::explain {
namespace {

using model::counted;
using model::StepSummary;
using query::Change;

constexpr std::size_t kListedPlaces = 4;
constexpr std::size_t kLimitDelay =
    3;  // a rise may pass the scan's limit a little later than it leaves its baseline

// Which tensors a breakdown reaches, and what that says of its source.
void add_reach(Lines& lines, const Breakdown& breakdown) {
  if (const auto outputs = non_finite_tracks(breakdown, Role::activation); !outputs.empty()) {
    lines.push_back(formatted("The first activation that was not finite is {}.", outputs.front()->name));
  }
  if (const auto others = non_finite_tracks(breakdown, Role::other_tensor); !others.empty()) {
    lines.push_back(formatted("Beside the gradients, {} was not finite.", others.front()->name));
  }
  const auto bad = non_finite_tracks(breakdown, Role::gradient);
  const std::uint64_t total = breakdown.first_step().totals.tensor_count;
  if (bad.empty() || total < 2) return;
  if (bad.size() >= total)
    return lines.push_back(
        formatted("All {} gradients were hit at step {}.", total, breakdown.first_step().step));
  if (bad.size() == 1)
    return lines.push_back(formatted("Of {} gradients, only {} was hit.", total, bad.front()->name));
  const Track* const end = breakdown.window.tracks.data() + breakdown.window.tracks.size();
  const Track* const spared = std::find_if(bad.back() + 1, end, [&](const Track& track) {
    return track.role == Role::gradient && !std::isnan(track.samples[breakdown.first].value);
  });
  lines.push_back(formatted("{} of {} gradients were hit, from {} to {}.", bad.size(), total,
                            bad.front()->name, bad.back()->name));
  if (spared != end) {
    lines.back() += formatted(
        " Those from {} on were clean, so the backward pass most likely picked it up between "
        "there and {}.",
        spared->name, bad.back()->name);
  }
}

std::optional<StepSummary> located_rise(const Case& found) {
  const Swing* const first = found.trouble.first_tensor();
  if (first == nullptr || (found.breakdown && first->change == Change::non_finite)) return std::nullopt;
  for (std::size_t place = first->first; place <= std::min(first->first + kLimitDelay, found.trouble.last);
       ++place) {
    StepSummary step = found.at(place);
    std::erase_if(step.damage, [&](const model::Damage& damage) {
      return !std::ranges::contains(found.trouble.swings, damage.tensor, &Swing::name);
    });
    if (!step.damage.empty()) return step;
  }
  return std::nullopt;
}

std::optional<StepSummary> located_breakdown(const Case& found) {
  if (!found.breakdown) return std::nullopt;
  StepSummary step = found.breakdown->first_step();
  std::erase_if(step.damage, [](const model::Damage& damage) { return damage.non_finite_count == 0; });
  return step.damage.empty() ? std::nullopt : std::optional(step);
}

void add_places(Lines& lines, const std::optional<StepSummary>& step) {
  if (!step) return;
  std::vector<model::Damage> damage = step->damage;
  const auto spread =
      std::ranges::stable_partition(damage, [](const model::Damage& one) { return is_concentrated(one); });
  if (spread.size() == damage.size()) {
    lines.push_back(
        formatted("At step {} {} spread over the rows and columns of {}, not held by a few.", step->step,
                  damage.front().non_finite_count > 0 ? "the non-finite values were" : "the rise was",
                  damage.size() == 1 ? damage.front().tensor
                                     : formatted("the {} tensors that were searched", damage.size())));
  }
  for (const model::Damage& one :
       std::span(damage).first(std::min(damage.size() - spread.size(), kListedPlaces))) {
    const std::string count =
        one.non_finite_count > 0 ? ", " + counted(one.non_finite_count, "non-finite value") : "";
    lines.push_back(formatted("Step {}, {} {}{}: {}.", step->step, one.tensor, model::bracketed(one.shape),
                              count, describe_place(one)));
  }
}

}  // namespace

std::vector<const Track*> non_finite_tracks(const Breakdown& breakdown, Role role) {
  std::vector<const Track*> tracks;
  for (const Track& track : breakdown.window.tracks) {
    if (track.role == role && track.samples[breakdown.first].non_finite) tracks.push_back(&track);
  }
  return tracks;
}

std::optional<StepSummary> located_step(const Case& found) {
  auto step = located_breakdown(found);
  return step ? step : located_rise(found);
}

Lines places_of(const Case& found) {
  Lines lines;
  add_places(lines, located_rise(found));
  if (found.breakdown) add_reach(lines, *found.breakdown);
  add_places(lines, located_breakdown(found));
  return lines;
}

}  // namespace monitor::explain
