#include "daemon/explain/explain.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "daemon/explain/story.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/query/absence.hpp"

namespace monitor::explain {
namespace {

using daemon::OverflowCause;
using model::counted;
using model::StepSummary;
using query::AttemptRow;
using query::Explanation;
using query::Finding;
using query::RunRow;

constexpr std::size_t kListedAlerts = 6;

void add_section(Explanation& story, std::string title, Lines lines) {
  if (!lines.empty()) story.sections.push_back({std::move(title), std::move(lines)});
}

// The steps that were not finite, in a run that is healthy otherwise.
void add_overflows(Lines& lines, const Source& source) {
  std::uint64_t bad = 0;
  for (const query::Bucket& bucket :
       source.reader().series({.attempt = source.attempt().attempt}, 2).buckets) {
    bad += bucket.non_finite_steps;
  }
  if (bad > 0)
    lines.push_back(formatted("{} of {} overflowed; `monitorctl scale` lists them.", bad,
                              counted(source.attempt().steps, "step")));
}

std::vector<query::RangeRow> range_at(const Source& source, const StepSummary& step) {
  const auto stored = source.step(step.step, history::Depth::histograms);
  if (!stored || stored->detail != query::Detail::whole) return {};
  std::vector<query::RangeRow> rows;
  for (const kernels::DType format : model::kNarrowFormats) {
    model::RangeTally tally(format);
    for (std::size_t place = 0; place < stored->record.tensors.size(); ++place) {
      if (stored->record.schema->tensors[place].kind == model::TensorKind::gradient)
        tally.add(stored->record.tensors[place]);
    }
    rows.push_back(query::range_row(step.step, format, step.scale_before.value_or(1), tally));
  }
  return rows;
}

std::string cause_line(const Breakdown& breakdown) {
  const std::string cure = breakdown.cured ? formatted("the gradients were finite again at scale {:.10g}",
                                                       breakdown.cured->scale_before.value_or(1))
                                           : "";
  if (breakdown.cause == OverflowCause::unclear) {
    return "No finite gradient was near float16's limit, so either an activation's gradient overflowed or "
           "the batch gave a NaN; " +
           (breakdown.cured ? cure : "a few more backoffs will tell") + ".";
  }
  std::string evidence = cure;
  for (const StepSummary* step : {&breakdown.last, &breakdown.first_step()}) {
    if (daemon::cause_of(*step) == breakdown.cause) evidence = daemon::evidence_for_cause(*step);
  }
  return (breakdown.cause == OverflowCause::every_scale ? "NaN at every scale: " : "Scale too high: ") +
         evidence + ".";
}

Lines scale_lines(const Source& source, const Case& found, const Explanation& story) {
  Lines lines;
  if (!found.subject.scale_before) return lines;
  if (found.breakdown) {
    lines.push_back(cause_line(*found.breakdown));
  } else if (found.is_whole_run) {
    add_overflows(lines, source);
  }
  // A trainer that gives a scale of 1 is seldom in float16.
  if (story.range.empty() || story.range.front().scale == 1) return lines;
  if (const query::RangeRow& half = story.range.front(); half.headroom && half.underflow && half.subnormal) {
    lines.push_back(formatted(
        "At step {} and scale {:.10g}, the gradients had {} headroom in float16. Of their non-zero values, "
        "{} would underflow to 0 and {} would be subnormal.",
        half.step, half.scale, *half.headroom > 0 ? formatted("{:.1f} doublings of", *half.headroom) : "no",
        model::percent(*half.underflow), model::percent(*half.subnormal)));
  }
  return lines;
}

// The first alert of each rule.
Lines own_alerts(const Case& found) {
  Lines lines;
  std::set<std::string_view> rules;
  for (const model::Alert& alert : found.alerts) {
    if (rules.size() == kListedAlerts || !rules.insert(alert.rule).second) continue;
    // Unless it is the whole story, its message would repeat what has been told.
    lines.push_back(found.finding == Finding::alert
                        ? line_of(alert)
                        : formatted("{} ({}, step {})", alert.rule, name_of(alert.severity), alert.step));
  }
  if (found.finding == Finding::alert || lines.empty()) return lines;
  if (found.alerts.size() > lines.size())
    lines.push_back(formatted("{} more", found.alerts.size() - lines.size()));
  return {"This raised " + model::listed(lines) + "."};
}

Lines alert_lines(const Case& found) {
  Lines lines = own_alerts(found);
  std::map<std::int64_t, std::string_view> rules;
  for (const model::Alert& alert : found.other_alerts) rules.try_emplace(alert.step, alert.rule);
  if (rules.empty()) return lines;
  const std::size_t left_out = rules.size() - std::min(rules.size(), kListedAlerts);
  Lines steps;
  for (const auto& [step, rule] : std::views::drop(rules, left_out))
    steps.push_back(formatted("{} ({})", step, rule));
  if (left_out > 0) steps.push_back(formatted("{} before those", left_out));
  lines.push_back(
      formatted("Other steps with warnings: {}. `--step` tells their stories.", model::listed(steps)));
  return lines;
}

// They have no baseline to leave.
void add_idle_tensors(Lines& lines, const Window& window) {
  const auto steps = std::ranges::count(window.has_tensors, true);
  Lines names;
  for (const Track& track : window.tracks) {
    const auto is_zero = [](const Sample& sample) { return sample.is_known && sample.value == 0; };
    if (track.role == Role::gradient && std::ranges::count_if(track.samples, is_zero) == steps)
      names.push_back(track.name);
  }
  if (names.empty() || std::cmp_less(steps, model::Baseline::kFewestValues)) return;
  lines.push_back(formatted("The gradient of {} was 0 at all {} steps that were looked at.",
                            some_of(std::move(names)), steps));
}

// Thinning keeps each tensor's extremes, which can still point to the culprit.
void add_widest_spans(Lines& lines, const Window& window, std::size_t place) {
  constexpr std::size_t kNamed = 3;
  constexpr float kWide = 10;
  std::multimap<float, std::string_view, std::greater<>> spans;
  for (const Track& track : window.tracks) {
    if (track.samples[place].span >= kWide) spans.emplace(track.samples[place].span, track.name);
  }
  Lines names;
  for (const auto& [span, name] : std::views::take(spans, kNamed))
    names.push_back(formatted("{} ({:.0f} times)", name, span));
  if (!names.empty())
    lines.push_back("Over the thinned stretch around it, the norm varied most in " + model::listed(names) +
                    ".");
}

// What the reader would otherwise take for good news.
Lines caveats_of(const Case& found) {
  const Window& window = found.trouble.window;
  const std::size_t place = found.has_trouble() ? found.trouble.onset : window.place_of(found.subject.step);
  if (place >= window.steps.size()) return {};
  Lines lines;
  if (!window.has_tensors[place]) {
    lines.push_back(
        formatted("The tensors of step {} were thinned or dropped, so only its totals are judged.",
                  window.steps[place].step));
    if (found.has_trouble()) add_widest_spans(lines, window, place);
  } else if (found.has_trouble() && place > 0 && !window.has_tensors[place - 1]) {
    lines.push_back(
        formatted("The tensors before step {} were thinned or dropped, so it may have begun earlier.",
                  window.steps[place].step));
  }
  if (place < model::Baseline::kFewestValues) {
    lines.emplace_back("It is too early in the run for baselines, so only non-finite values are judged.");
  }
  if (!found.has_trouble()) add_idle_tensors(lines, window);
  return lines;
}

std::string run_headline(const Case& found, const AttemptRow& attempt) {
  const char* const until = attempt.ending ? "to the end" : "up to the last recorded step";
  const bool has_died = attempt.ending && attempt.ending != query::Ending::finished;
  const std::string aside = has_died ? ", so they are not why the run ended." : ".";
  if (found.finding == Finding::healthy) return formatted("The gradients were healthy {}{}", until, aside);
  const bool has_passed =
      found.has_trouble() && found.finding != Finding::alert && !found.trouble.lasts() &&
      !is_broken(found.subject) && found.at(found.trouble.last).step < found.subject.step &&
      (found.other_alerts.empty() || found.other_alerts.back().step < found.at(found.trouble.onset).step);
  std::string text = headline_of(found);
  if (!found.precursors.empty()) {
    text += formatted(" The first warning, {}, came at step {}.", found.precursors.front().rule,
                      found.precursors.front().step);
  }
  if (has_passed) text += formatted(" After that the gradients were healthy {}{}", until, aside);
  if (!found.other_alerts.empty())
    text += formatted(" The run had {}.", counted(found.other_alerts.size(), "other warning"));
  return text;
}

void add_facts(Explanation& story, const Source& source, const Case& found) {
  story.finding = found.finding;
  if (found.has_trouble()) story.first_step = found.at(found.trouble.onset).step;
  if (found.finding == Finding::alert) story.first_step = found.alerts.front().step;
  story.step = found.is_whole_run ? story.first_step : found.subject.step;
  const StepSummary* const healthy = found.last_healthy();
  if (healthy != nullptr) story.last_healthy_step = healthy->step;
  const auto number = [](double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; };
  for (const Swing& swing : found.trouble.swings) {
    if (!swing.is_tensor()) continue;
    story.departures.push_back({swing.name, found.at(swing.first).step, swing.change, number(swing.value),
                                number(swing.before.usual()), swing.stays});
  }
  if (auto located = located_step(found)) {
    story.damage_step = located->step;
    story.damage = std::move(located->damage);
  }
  // Of a step that has all its values.
  const StepSummary* whole = &found.subject;
  if (found.breakdown && found.breakdown->cured) whole = &*found.breakdown->cured;
  story.range = range_at(source, found.breakdown && healthy != nullptr ? *healthy : *whole);
}

std::optional<StepSummary> subject_of(const Source& source, std::optional<std::int64_t> step,
                                      bool is_last_attempt) {
  if (!step && is_last_attempt) return source.reader().last_step();
  const auto stored =
      source.step(step.value_or(source.attempt().last_step.value_or(0)), history::Depth::totals);
  return stored ? std::optional(stored->summary) : std::nullopt;
}

Explanation tell(const RunRow& run, const Source& source, const StepSummary& subject, bool is_whole_run,
                 std::int64_t now_ns) {
  const AttemptRow& attempt = source.attempt();
  Explanation story{.run = run.id, .attempt = attempt.attempt, .headline = "The run has no steps."};
  if (is_whole_run)
    add_section(story, attempt.ending ? "How it ended" : "Where it stands",
                run_lines(run, attempt, subject, now_ns));
  Lines advice;
  bool explains_end = false;
  if (subject.sequence > 0) {
    const Case found = inquire(source, subject, is_whole_run);
    add_facts(story, source, found);
    story.headline = is_whole_run ? run_headline(found, attempt) : headline_of(found);
    Lines course = course_of(found);
    if (course.empty()) {
      const auto stored = source.step(story.step.value_or(subject.step), history::Depth::totals);
      const StepSummary& shown = stored ? stored->summary : subject;
      course.push_back(formatted("Step {}: {}.", shown.step, figures_of(shown)));
    }
    std::ranges::move(caveats_of(found), std::back_inserter(course));
    add_section(story,
                found.has_trouble() ? "What happened"
                : story.step        ? "The step"
                                    : "The last step",
                std::move(course));
    add_section(story, "Tensors, in the order that their norms left their baselines", departures_of(found));
    add_section(story, "Where the damage is", places_of(found));
    add_section(story, "Loss scale", scale_lines(source, found, story));
    add_section(story, "Alerts", alert_lines(found));
    advice = advice_for(found, story.range);
    explains_end = found.has_trouble() && is_broken(subject) && attempt.ending == query::Ending::exception;
  }
  if (is_whole_run && !explains_end)
    std::ranges::move(advice_on_ending(run, attempt), std::back_inserter(advice));
  add_section(story, "What to try", std::move(advice));
  return story;
}

}  // namespace

Explanation explain(const RunRow& run, const history::Reader& reader, const Question& question,
                    std::int64_t now_ns) {
  for (const AttemptRow& attempt : std::views::reverse(run.attempts)) {
    if (question.attempt.value_or(attempt.attempt) != attempt.attempt) continue;
    const Source source(reader, attempt);
    if (const auto subject = subject_of(source, question.step, &attempt == &run.attempts.back())) {
      return tell(run, source, *subject, !question.step, now_ns);
    }
  }
  throw NoSuchStep(question.step ? why_no_step(run, *question.step, question.attempt)
                                 : why_no_attempt(run, question.attempt.value_or(0)));
}

}  // namespace monitor::explain
