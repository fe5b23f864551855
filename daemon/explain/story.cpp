#include "daemon/explain/story.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::explain {
namespace {

using daemon::OverflowCause;
using model::counted;
using model::StepSummary;
using query::Change;
using query::Finding;

constexpr std::size_t kListedTensors = 8;
constexpr std::size_t kListedPrecursors = 3;
constexpr std::size_t kJumpSteps = 3;  // an update shows in the gradients a step or two later

std::string factor_text(double factor) {
  return factor >= 100 && factor < 1e6 ? formatted("{:.0f}", factor) : formatted("{:.2g}", factor);
}

// "12, 30 times its usual 0.4".
std::string against_usual(double value, double usual) {
  const double ratio = value / usual;
  if (!(ratio > 0) || std::isinf(ratio)) return formatted("{:.3g}, from its usual {:.3g}", value, usual);
  if (ratio < 1) return formatted("{:.3g}, 1/{} of its usual {:.3g}", value, factor_text(1 / ratio), usual);
  return formatted("{:.3g}, {} times its usual {:.3g}", value, factor_text(ratio), usual);
}

std::string change_text(Change change, double value, double usual) {
  if (change == Change::non_finite) return "became non-finite";
  if (change == Change::missing) return "had no gradient";
  return (change == Change::rose ? "rose to " : "fell to ") + against_usual(value, usual);
}

// What became of a track after its first step away, if that is news.
std::string sequel_of(const Case& found, const Swing& swing) {
  const double usual = swing.before.usual();
  if (swing.stays == Change::non_finite) return "";
  if (swing.stays == swing.change) return formatted("; still so at step {}", found.trouble.end.step);
  if (swing.stays) return "; later it " + change_text(*swing.stays, swing.last_value, usual);
  return swing.last > swing.first ? formatted("; until step {}", found.at(swing.last).step) : "";
}

std::vector<std::string> names_staying(const Case& found, Change change) {
  std::vector<const Swing*> staying;
  for (const Swing& swing : found.trouble.swings) {
    const bool counts = found.trouble.lasts() ? swing.stays == change : swing.change == change;
    if (swing.is_tensor() && counts) staying.push_back(&swing);
  }
  std::ranges::sort(staying, {}, &Swing::track);
  std::vector<std::string> names(staying.size());
  std::ranges::transform(staying, names.begin(), &Swing::name);
  return names;
}

std::string led_by(const Case& found) {
  const Swing* swing = found.trouble.first_tensor();
  if (swing == nullptr || swing->first > found.trouble.onset + kJumpSteps) return "";
  const auto beside = std::ranges::count_if(found.trouble.swings, [&](const Swing& other) {
    return other.is_tensor() && other.first == swing->first;
  });
  return (beside > 1 ? ", worst in " : ", first in ") + swing->name;
}

std::string steps_text(std::int64_t first, std::int64_t last) {
  return first == last ? formatted("step {}", first) : formatted("steps {} to {}", first, last);
}

std::string breakdown_headline(const Case& found, const Breakdown& breakdown) {
  const StepSummary& first = breakdown.first_step();
  const bool in_loss = !std::isfinite(first.loss.value_or(0));
  const std::string when = breakdown.cured || first.step == breakdown.last.step
                               ? "at " + steps_text(first.step, breakdown.last.step)
                               : formatted("from step {} on", first.step);
  if (found.finding == Finding::overflow) {
    const char* verdict = breakdown.cause == OverflowCause::scale_too_high ? ": the loss scale was too high"
                          : breakdown.cured ? ", and the loss scaler dealt with it"
                                            : "; it is too early to tell why";
    return formatted("The gradients overflowed {}{}.", when, verdict);
  }
  std::string text = formatted("The {} NaN or infinite {}", in_loss ? "loss was" : "gradients were", when);
  if (first.scale_before > 1.0) text += ", and no loss scale would cure it";
  if (found.has_trouble() && found.at(found.trouble.onset).step < first.step) {
    return text +
           formatted(". The trouble began at step {}{}.", found.at(found.trouble.onset).step, led_by(found));
  }
  return text + ".";
}

std::string trouble_headline(const Case& found) {
  const std::int64_t onset = found.at(found.trouble.onset).step;
  const std::string steps = steps_text(onset, found.at(found.trouble.last).step);
  const bool lasts = found.trouble.lasts();
  const std::string when = lasts ? formatted("since step {}", onset) : "at " + steps;
  switch (found.finding) {
    case Finding::divergence:
      if (std::ranges::all_of(found.trouble.swings, &Swing::is_tensor)) {
        return formatted("The gradients of {} have been unusually large {}.",
                         some_of(names_staying(found, Change::rose)), when);
      }
      return formatted("The run diverged at step {}{}, and did not recover.", onset, led_by(found));
    case Finding::dead:
      return formatted("The gradients of {} {} {}.", some_of(names_staying(found, Change::fell)),
                       lasts ? "have been far below their baselines" : "were unusually small", when);
    case Finding::missing:
      return formatted("There {} no gradient for {} {}.", lasts ? "has been" : "was",
                       some_of(names_staying(found, Change::missing)), when);
    case Finding::non_finite:
      return formatted("{} was not finite {}, though the gradients were.", found.trouble.swings.front().name,
                       when);
    default:
      if (const Swing& first = found.trouble.swings.front(); first.is_gradual) {
        return formatted("The {} climbed from step {}, and was high until step {} or later.", first.name,
                         onset, found.at(found.trouble.last).step);
      }
      return formatted("There was a {}spike at {}{}{}.", found.trouble.is_notable() ? "" : "mild ", steps,
                       led_by(found),
                       found.trouble.last + 1 < found.trouble.window.steps.size() ? ", and it passed" : "");
  }
}

std::optional<Jump> jump_of(const Case& found, const Track& scalar) {
  constexpr double kLeastJump = 1.5;
  constexpr std::size_t kRiseSteps = 100;
  const std::size_t onset = found.trouble.onset;
  Judge judge(scalar.role);
  double previous = NAN;
  for (std::size_t place = 0; place <= onset; ++place) {
    const Sample& sample = scalar.samples[place];
    const double ratio = sample.value / previous;
    if (place + kJumpSteps >= onset && (ratio >= kLeastJump || ratio <= 1 / kLeastJump) &&
        judge.judge(sample)) {
      return Jump{scalar.name, found.at(place).step, previous, sample.value};
    }
    judge.learn(sample);
    if (sample.is_known) previous = sample.value;
  }
  const std::size_t earlier = onset - std::min(onset, kRiseSteps);
  const Jump rise{scalar.name, found.at(onset).step, scalar.samples[earlier].value, previous,
                  found.at(earlier).step};
  return rise.is_learning_rate() && rise.to > kLeastJump * rise.from ? std::optional(rise) : std::nullopt;
}

using Timeline = std::multimap<std::int64_t, std::string>;

void add_swings(Timeline& timeline, const Case& found) {
  std::map<std::size_t, std::size_t> finite_leavers;
  for (const Swing& swing : found.trouble.swings) {
    if (swing.change == Change::non_finite) continue;
    if (swing.is_tensor()) {
      ++finite_leavers[swing.first];
      continue;
    }
    const double usual = swing.before.usual();
    const std::string text =
        swing.is_gradual ? formatted("the {} began to climb from its usual {:.3g}.", swing.name, usual)
        : swing.change == Change::missing
            ? "there was no gradient at all."
            : formatted("the {} {}.", swing.name, change_text(swing.change, swing.value, usual));
    timeline.emplace(found.at(swing.first).step, text);
    if (swing.change == Change::rose && (swing.is_gradual || swing.peak_value > 2 * swing.value)) {
      timeline.emplace(found.at(swing.peak).step,
                       formatted("the {} reached {}.", swing.name, against_usual(swing.peak_value, usual)));
    }
  }
  if (finite_leavers.empty()) return;
  const auto& [place, count] = *finite_leavers.begin();
  const auto tensors = std::ranges::count_if(found.trouble.window.tracks, &Track::is_tensor);
  timeline.emplace(found.at(place).step, formatted("{} of {} left {} baseline.", count,
                                                   counted(tensors, "tensor"), count == 1 ? "its" : "their"));
}

void add_breakdown(Timeline& timeline, const Breakdown& breakdown) {
  const StepSummary& first = breakdown.first_step();
  const StepSummary& last = breakdown.last;
  if (!std::isfinite(first.loss.value_or(0))) {
    timeline.emplace(first.step, formatted("the loss was {}, so the forward pass was already broken.",
                                           std::isnan(first.loss.value_or(0)) ? "NaN" : "infinite"));
  }
  if (first.totals.non_finite_count > 0) {
    const char* fate = first.skipped == true ? " The step was skipped." : "";
    timeline.emplace(first.step, formatted("the gradients had {}.{}", describe_damage(first), fate));
  }
  const auto later = std::span(breakdown.window.steps).subspan(breakdown.first + 1);
  if (first.skipped != true && std::isfinite(first.loss.value_or(0)) && !later.empty() &&
      !std::isfinite(later.front().loss.value_or(0))) {
    timeline.emplace(later.front().step,
                     "the loss was no longer finite, so the update had carried the damage into the weights.");
  }
  if (last.step > first.step) {
    const std::string scale = last.scale_before < first.scale_before
                                  ? formatted(", although the loss scale had fallen from {:.10g} to {:.10g}",
                                              first.scale_before.value_or(1), last.scale_before.value_or(1))
                                  : "";
    timeline.emplace(last.step, formatted("still not finite{}.{}", scale,
                                          last.marks.gave_up ? " The scaler had given up." : ""));
  }
  if (breakdown.cured)
    timeline.emplace(breakdown.cured->step, formatted("finite again ({}).", figures_of(*breakdown.cured)));
}

void add_outcome(Timeline& timeline, const Case& found) {
  const Trouble& trouble = found.trouble;
  if (found.breakdown &&
      (!found.breakdown->cured || found.breakdown->cured->step > found.at(trouble.last).step))
    return;
  if (trouble.lasts()) {
    const char* state = found.finding == Finding::divergence ? "not back to normal" : "still so";
    std::string text = formatted("{} ({}).", state, figures_of(trouble.end));
    if (const auto silent = names_staying(found, Change::fell);
        found.finding == Finding::divergence && !silent.empty()) {
      text += formatted(" The gradients of {} had fallen below their baselines.", some_of(silent));
    }
    timeline.emplace(trouble.end.step, text);
  } else if (trouble.end.step > trouble.window.steps.back().step) {
    timeline.emplace(trouble.end.step, formatted("back to normal by now ({}).", figures_of(trouble.end)));
  } else if (trouble.last + 1 < trouble.window.steps.size()) {
    const StepSummary& after = found.at(trouble.last + 1);
    timeline.emplace(after.step, formatted("back to normal ({}).", figures_of(after)));
  }
}

}  // namespace

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kNamed = 4;
  if (names.empty()) return "the model";
  if (names.size() > kNamed + 1) {
    names[kNamed] = counted(names.size() - kNamed, "more tensor");
    names.resize(kNamed + 1);
  }
  return model::listed(names);
}

std::string figures_of(const StepSummary& step) {
  std::string text = step.loss ? formatted("loss {:.4g}, ", *step.loss) : "";
  const auto norm = grad_norm_of(step);
  text += norm                           ? formatted("gradient norm {:.3g}", *norm)
          : step.totals.tensor_count > 0 ? "gradients not finite"
                                         : "no gradients";
  if (step.scale_before) text += formatted(", loss scale {:.10g}", *step.scale_before);
  return text + (step.skipped == true ? ", skipped" : "");
}

std::string headline_of(const Case& found) {
  if (found.finding == Finding::alert) {
    const model::Alert& alert = *std::ranges::max_element(found.alerts, {}, &model::Alert::severity);
    return formatted("The rule {} fired at step {}, while the norms kept to their baselines.", alert.rule,
                     alert.step);
  }
  if (const auto& ranks = found.subject.ranks.coverage;
      found.finding == Finding::unknown && ranks && !ranks->is_complete()) {
    return formatted("Step {} is incomplete: it has only {} of the {} ranks.", found.subject.step,
                     ranks->rank_count, ranks->world_size);
  }
  if (found.finding == Finding::unknown)
    return formatted("Step {} has no gradients to judge.", found.subject.step);
  if (found.finding == Finding::healthy) return formatted("Step {} was healthy.", found.subject.step);
  if (found.breakdown && (found.finding == Finding::overflow || found.finding == Finding::non_finite)) {
    return breakdown_headline(found, *found.breakdown);
  }
  return trouble_headline(found);
}

std::vector<Jump> jumps_of(const Case& found) {
  std::vector<Jump> jumps;
  if (!found.has_trouble() || found.finding == Finding::overflow) return jumps;
  for (const Track& track : found.trouble.window.tracks) {
    if (auto jump = track.role == Role::scalar ? jump_of(found, track) : std::nullopt) jumps.push_back(*jump);
  }
  return jumps;
}

Lines course_of(const Case& found) {
  Timeline timeline;
  if (!found.has_trouble()) return {};
  for (const model::Alert& alert : found.precursors | std::views::take(kListedPrecursors)) {
    timeline.emplace(alert.step, formatted("the rule {} fired: {}", alert.rule, alert.message));
  }
  if (const StepSummary* healthy = found.last_healthy()) {
    const char* label =
        found.precursors.empty() ? "the last healthy step" : "the last step before what follows";
    timeline.emplace(healthy->step, formatted("{} ({}).", label, figures_of(*healthy)));
  }
  for (const Jump& jump : jumps_of(found)) {
    timeline.emplace(
        jump.step, jump.since ? formatted("{} had risen to {:.3g}, from {:.3g} at step {}.", jump.scalar,
                                          jump.to, jump.from, *jump.since)
                              : formatted("{} went from {:.3g} to {:.3g}.", jump.scalar, jump.from, jump.to));
  }
  add_swings(timeline, found);
  if (found.breakdown) add_breakdown(timeline, *found.breakdown);
  add_outcome(timeline, found);
  Lines lines;
  for (const auto& [step, text] : timeline) lines.push_back(formatted("Step {}: {}", step, text));
  return lines;
}

Lines departures_of(const Case& found) {
  Lines lines;
  std::size_t left_out = 0;
  std::size_t finite = 0;
  const bool is_about_silence = found.finding == Finding::dead || found.finding == Finding::missing;
  for (const Swing& swing : found.trouble.swings) {
    // Where a breakdown reaches is told with its damage.
    if (!swing.is_tensor() || (found.breakdown && swing.change == Change::non_finite)) continue;
    const bool is_silent =
        is_about_silence && (swing.stays == Change::fell || swing.stays == Change::missing);
    if (++finite > kListedTensors && !(is_silent && lines.size() < 2 * kListedTensors)) {
      ++left_out;
      continue;
    }
    lines.push_back(formatted("Step {}: {} {}{}.", found.at(swing.first).step, swing.name,
                              change_text(swing.change, swing.value, swing.before.usual()),
                              sequel_of(found, swing)));
  }
  if (left_out > 0) lines.push_back(formatted("And {}.", counted(left_out, "more tensor")));
  return lines;
}

}  // namespace monitor::explain
