#include "daemon/explain/trouble.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace monitor::explain {
namespace {

using query::Change;
using query::Finding;

// A baseline ignores a new level for this long, which is longer than the built-in rules take to report one.
constexpr std::uint32_t kHeldSteps = 96;
// The loss varies far less than a norm, so a smaller factor matters.
constexpr double kLossFactor = 1.15;
constexpr double kLossDeviations = 5;
constexpr double kNotableFactor = 5;
constexpr double kFallFactor = 10;
constexpr double kSilentFactor = 100;
constexpr std::uint32_t kSettledSteps = 128;
// So many usual steps part two troubles: of the loss or the global norm, and of a tensor.
constexpr std::size_t kCalmSteps = 16;
constexpr std::size_t kCalmTensorSteps = 3;
constexpr std::size_t kLastingSteps = 10;

bool is_global(Role role) { return role == Role::loss || role == Role::norm; }

bool is_idle(const Sample& sample) { return !sample.non_finite && !(sample.value > 0); }

double factor_of(double value, double usual) {
  const double ratio = std::abs(value / usual);
  return std::isnan(ratio) ? 1 : std::max(ratio, 1 / ratio);
}

using Marks = std::vector<std::optional<Change>>;

Marks mark(const Track& track) {
  if (track.role == Role::scalar) return Marks(track.samples.size());
  Marks marks;
  marks.reserve(track.samples.size());
  Judge judge(track.role);
  for (const Sample& sample : track.samples) {
    marks.push_back(judge.learn(sample));
  }
  return marks;
}

// Goes back along whatever is away at the onset so far. An overflow is routine under a loss scale, so only
// the loss, and the norm while it is finite, reach across a calm stretch.
std::size_t find_onset(const Window& window, const std::vector<Marks>& marks, std::size_t from) {
  std::size_t onset = from;
  for (std::size_t after = from; after > 0 && onset - after < kCalmSteps; --after) {
    const std::size_t place = after - 1;
    for (std::size_t track = 0; track < marks.size() && onset != place; ++track) {
      const Marks& own = marks[track];
      if (!own[place]) continue;
      const Role role = window.tracks[track].role;
      const bool continues =
          onset - place <= kCalmTensorSteps &&
          std::ranges::any_of(std::span(own).subspan(onset, std::min(from - onset + 1, kCalmTensorSteps)),
                              [](const auto& change) { return change.has_value(); });
      if (continues || role == Role::loss || (role == Role::norm && own[place] == Change::rose))
        onset = place;
    }
  }
  return onset;
}

// A baseline follows a slow climb, so that no step stands out. This finds the start, from `first` on and
// before `limit`, from which the steps before `end` together lie furthest above the baseline as it was then:
// a cumulative sum test.
std::optional<std::size_t> start_of_climb(const Track& track, std::size_t first, std::size_t limit,
                                          std::size_t end) {
  double strongest = 8;  // three steps far out, or ten a little
  std::optional<std::size_t> start;
  Judge judge(track.role);
  for (std::size_t place = 0; place < std::min(limit, end); judge.learn(track.samples[place++])) {
    if (place < first || !(judge.climb_in(track.samples[place]) > 0)) continue;
    double evidence = 0;
    for (std::size_t later = place; later < end && evidence >= 0; ++later)
      evidence += judge.climb_in(track.samples[later]);
    if (evidence <= strongest) continue;
    strongest = evidence;
    start = place;
  }
  return start;
}

// Makes a rise last for as long as the evidence of it grows.
void follow_climb(Swing& swing, const Track& track) {
  double evidence = 0;
  double strongest = 0;
  for (std::size_t place = swing.first; place < track.samples.size(); ++place) {
    const Sample& sample = track.samples[place];
    evidence += swing.before.climb_in(sample);
    if (evidence <= strongest) continue;
    strongest = evidence;
    swing.last = std::max(swing.last, place);
    if (!(sample.value > swing.peak_value)) continue;
    swing.peak = place;
    swing.peak_value = sample.value;
  }
}

// The way in which a track is away at nearly all of its last steps.
std::optional<Change> change_at_end(const Judge& judge, std::span<const Sample> samples, double& last_value) {
  std::map<Change, std::size_t> counts;
  double climb = 0;
  std::size_t seen = 0;
  for (const Sample& sample : samples.last(std::min(samples.size(), kLastingSteps))) {
    // Here a typical value will do.
    if (!sample.is_known && std::isnan(sample.value)) continue;
    ++seen;
    climb += judge.climb_in(sample);
    if (const auto change = judge.judge({sample.value, sample.non_finite, true})) {
      ++counts[*change];
      last_value = sample.value;
    }
  }
  for (const auto& [change, count] : counts) {
    if (10 * count >= 7 * seen) return change;
  }
  // A noisy loss can be lastingly worse with no single step far out.
  return judge.role() == Role::loss && climb > 0 ? std::optional(Change::rose) : std::nullopt;
}

void note_away(Swing& swing, std::size_t place, const Sample& sample) {
  swing.last = place;
  const double usual = swing.before.usual();
  if (sample.non_finite || factor_of(sample.value, usual) <= factor_of(swing.peak_value, usual)) return;
  swing.peak = place;
  swing.peak_value = sample.value;
}

// `climb` is where the track began to rise slowly, if it did.
std::optional<Swing> swing_of(const Track& track, std::size_t onset, std::size_t focus,
                              std::optional<std::size_t> climb) {
  Judge before(track.role);
  for (const Sample& sample : std::span(track.samples).first(onset)) before.learn(sample);
  const std::size_t calm = is_global(track.role) ? kCalmSteps : kCalmTensorSteps;
  std::optional<Swing> swing;
  for (std::size_t place = onset; place < track.samples.size(); ++place) {
    const Sample& sample = track.samples[place];
    if (swing && place > std::max(swing->last + calm, focus)) break;
    const auto change = before.judge(sample);
    if (!change && place != climb) continue;
    if (!swing) {
      swing = {.name = track.name,
               .role = track.role,
               .before = before,
               .first = place,
               .change = change.value_or(Change::rose),
               .value = sample.value,
               .is_gradual = !change,
               .peak = place,
               .peak_value = sample.value};
    }
    note_away(*swing, place, sample);
  }
  if (!swing) return std::nullopt;
  if (swing->change == Change::rose && (swing->is_gradual || track.role == Role::loss))
    follow_climb(*swing, track);
  // Past the steps around an alert only typical values may be left, so `last` need not be the window's.
  if (swing->last + 1 >= swing->first + kLastingSteps)
    swing->stays = change_at_end(before, track.samples, swing->last_value);
  return swing;
}

// Non-finite values go forward through the activations and backward through the gradients, so that is the
// order in which they point to their source.
auto rank_of(const Swing& swing) {
  const auto track = static_cast<double>(swing.track);
  if (swing.change != Change::non_finite) {
    return std::tuple(swing.first, 2, -factor_of(swing.value, swing.before.usual()), track);
  }
  const bool is_gradient = swing.role == Role::gradient;
  return std::tuple(swing.first, is_gradient ? 1 : 0, is_gradient ? -track : track, track);
}

}  // namespace

std::optional<Change> Judge::judge(const Sample& sample) const {
  if (!sample.is_known) return std::nullopt;
  if (sample.non_finite) return Change::non_finite;
  if (!baseline_.is_ready()) return std::nullopt;
  if (role_ == Role::loss) {
    const bool rose = baseline_.deviations(sample.value) > kLossDeviations &&
                      !(baseline_.ratio(sample.value) < kLossFactor);
    return rose ? std::optional(Change::rose) : std::nullopt;
  }
  if (is_idle(sample) && role_ != Role::scalar) {
    if (comes_back_ || (role_ != Role::gradient && role_ != Role::norm)) return std::nullopt;
    return sample.value == 0 ? Change::fell : Change::missing;
  }
  if (!baseline_.is_left_by(sample.value)) return std::nullopt;
  if (sample.value > baseline_.usual()) return Change::rose;
  // Norms fall by themselves as a model learns, and fastest at the start.
  const double least = role_ == Role::scalar               ? 1
                       : baseline_.count() < kSettledSteps ? kSilentFactor
                                                           : kFallFactor;
  return factor_of(sample.value, baseline_.usual()) >= least ? std::optional(Change::fell) : std::nullopt;
}

double Judge::climb_in(const Sample& sample) const {
  constexpr double kAllowedDeviations = 1.5;
  constexpr double kMostDeviations = 5;
  if (!baseline_.is_ready()) return -kAllowedDeviations;
  const double deviations = baseline_.deviations(sample.value);
  if (sample.non_finite || std::isnan(deviations)) return 0;
  const bool matters = !(baseline_.ratio(sample.value) < (role_ == Role::loss ? kLossFactor : 2));
  return std::clamp(deviations, -kMostDeviations, matters ? kMostDeviations : 1) - kAllowedDeviations;
}

std::optional<Change> Judge::learn(const Sample& sample) {
  const auto change = judge(sample);
  if (sample.non_finite || (!sample.is_known && std::isnan(sample.value))) return change;
  steps_away_ = change ? steps_away_ + 1 : 0;
  if (steps_away_ == 0 || steps_away_ > kHeldSteps) baseline_.add(sample.value);
  if (std::exchange(is_idle_, is_idle(sample)) && !is_idle_ && baseline_.count() > 1) comes_back_ = true;
  return change;
}

bool Trouble::is_notable() const {
  return std::ranges::any_of(swings, [](const Swing& swing) {
    return is_global(swing.role) || swing.change == Change::non_finite || swing.change == Change::missing ||
           factor_of(swing.peak_value, swing.before.usual()) >= kNotableFactor;
  });
}

const Swing* Trouble::first_tensor() const {
  const auto swing = std::ranges::find_if(swings, &Swing::is_tensor);
  return swing == swings.end() ? nullptr : &*swing;
}

bool Trouble::lasts() const {
  return std::ranges::any_of(swings, [](const Swing& swing) { return swing.stays.has_value(); });
}

std::optional<Finding> Trouble::finding() const {
  const auto any = [&](auto holds) { return std::ranges::any_of(swings, holds); };
  const auto first =
      std::ranges::find_if(swings, [](const Swing& swing) { return swing.change != Change::non_finite; });
  if (first == swings.end()) return std::nullopt;
  const bool has_risen =
      any([](const Swing& swing) { return swing.change == Change::rose && is_global(swing.role); });
  if (!lasts()) {
    if (has_risen || first->change == Change::rose) return Finding::spike;
    return first->change == Change::fell ? Finding::dead : Finding::missing;
  }
  // A layer that dies may raise the loss, and a divergence may kill layers: what came first is the finding.
  const bool rose_at_once = any([&](const Swing& swing) {
    return swing.change == Change::rose && swing.first <= first->first + kCalmSteps;
  });
  const auto began_with = [&](Change change) {
    return any([&](const Swing& swing) {
      return swing.first == first->first && swing.change == change && swing.stays == change &&
             (change == Change::missing || !rose_at_once ||
              factor_of(swing.value, swing.before.usual()) >= kSilentFactor);
    });
  };
  if (began_with(Change::missing)) return Finding::missing;
  if (began_with(Change::fell)) return Finding::dead;
  if (has_risen || any([](const Swing& swing) { return swing.stays == Change::rose; }))
    return Finding::divergence;
  if (any([](const Swing& swing) { return swing.stays == Change::missing; })) return Finding::missing;
  return any([](const Swing& swing) { return swing.stays == Change::fell; }) ? Finding::dead
                                                                             : Finding::divergence;
}

void Trouble::confirm(const Window& later) {
  std::map<std::pair<std::string_view, Role>, const Track*> tracks;
  for (const Track& track : later.tracks) tracks[{track.name, track.role}] = &track;
  for (Swing& swing : swings) {
    const auto found = tracks.find({swing.name, swing.role});
    if (!swing.stays || found == tracks.end()) continue;
    const auto change = change_at_end(swing.before, found->second->samples, swing.last_value);
    if (change == Change::non_finite || swing.stays == Change::non_finite) {
      swing.stays = change;
    } else if (change != swing.stays) {
      swing.stays.reset();
    }
  }
  if (!later.steps.empty()) end = later.steps.back();
}

Trouble trace(Window window, std::int64_t step, std::size_t look_back) {
  Trouble trouble{std::move(window)};
  const std::vector<Track>& tracks = trouble.window.tracks;
  std::vector<Marks> marks(tracks.size());
  std::ranges::transform(tracks, marks.begin(), mark);
  const auto is_away = [&](std::size_t place) {
    return std::ranges::any_of(marks, [&](const Marks& own) { return own[place].has_value(); });
  };
  const std::size_t asked = trouble.window.place_of(step);
  if (asked == trouble.window.steps.size()) return trouble;
  std::size_t focus = trouble.onset = trouble.last = asked;
  while (!is_away(focus) && focus > 0 && asked - focus < look_back) --focus;
  if (!is_away(focus) && look_back == 0) return trouble;
  const std::size_t steep = is_away(focus) ? find_onset(trouble.window, marks, focus) : asked + 1;
  // A healthy norm drifts upwards too, so its climb counts only as the run-up to a rise.
  const bool is_rise = !is_away(focus) || marks[1][steep] != Change::non_finite;
  std::array climbs{
      start_of_climb(tracks[0], 0, steep, steep),
      is_rise ? start_of_climb(tracks[1], steep - std::min(steep, kCalmSteps), steep, steep) : std::nullopt};
  if (!climbs[0] && !climbs[1] && !is_away(focus)) return trouble;

  trouble.end = trouble.window.steps.back();
  trouble.onset = std::min(climbs[0].value_or(steep), climbs[1].value_or(steep));
  if (!climbs[0])
    climbs[0] = start_of_climb(tracks[0], trouble.onset, focus + kCalmSteps, trouble.window.steps.size());
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    if (tracks[track].role == Role::scalar) continue;
    auto swing =
        swing_of(tracks[track], trouble.onset, focus, track < climbs.size() ? climbs[track] : std::nullopt);
    if (!swing) continue;
    swing->track = track;
    trouble.swings.push_back(std::move(*swing));
  }
  std::ranges::sort(trouble.swings, {}, rank_of);
  // What leaves only after all the others are back is another matter.
  trouble.last = focus;
  std::erase_if(trouble.swings, [&](const Swing& swing) {
    if (swing.first > trouble.last + 1) return true;
    trouble.last = std::max(trouble.last, swing.last);
    return false;
  });
  return trouble;
}

}  // namespace monitor::explain
