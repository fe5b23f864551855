#include "daemon/rules/watch.hpp"

#include <cmath>
#include <tuple>

namespace monitor::daemon {
namespace {

// Tensors that follow a crowd into breach this soon are part of its event.
constexpr std::uint64_t kSpreadingSteps = 100;

void count_up(std::uint32_t& count) {
  if (count < std::numeric_limits<std::uint32_t>::max()) ++count;
}

model::Baseline fresh_baseline(const model::Rule& rule) {
  return model::Baseline(static_cast<std::uint32_t>(rule.window));
}

double scalar_of(const model::StepSummary& step, std::string_view metric) {
  const auto scalar =
      std::ranges::find(step.scalars, metric.substr(kScalarPrefix.size()), &model::Scalar::name);
  return scalar == step.scalars.end() ? kNoFigure : scalar->value;
}

}  // namespace

bool Cooldown::admits(std::uint64_t now, std::optional<std::uint64_t> fixed) {
  const bool is_forgotten = steps_ == 0 || (!fixed && now - news_at_ >= kForgetSteps);
  news_at_ = now;
  if (!is_forgotten && now - alerted_at_ < fixed.value_or(steps_)) return false;
  steps_ = is_forgotten ? kFirstSteps : std::min(2 * steps_, kMostSteps);
  alerted_at_ = now;
  return true;
}

Watch::Watch(model::Rule stated) : rule(std::move(stated)) {
  if (rule.tensors.empty()) {
    step_metric = model::find_metric(step_metrics(), rule.metric);
    subjects.push_back({fresh_baseline(rule)});
  } else {
    placed_metric = model::find_metric(placed_metrics(), rule.metric);
    tensor_metric = model::find_tensor_metric(rule.metric);
  }
}

void Watch::inherit(Watch&& before) {
  const auto watched = [](const model::Rule& of) {
    return std::tie(of.metric, of.tensors, of.except, of.kind, of.window);
  };
  if (watched(rule) != watched(before.rule)) return;
  memory = before.memory;
  subjects = std::move(before.subjects);
  if (rule == before.rule) return;
  // New limits make new episodes, so that what breaches them now is told.
  memory.cooldown = {};
  memory.open_episodes = 0;
  for (Subject& subject : subjects) {
    subject.streak = 0;
    subject.is_reported = false;
  }
}

void Watch::observe_step(const StepFacts& facts, const Roster& roster) {
  breaches.clear();
  recovery.reset();
  if (!rule.tensors.empty()) return observe_tensors(facts, roster);
  count_up(memory.steps_seen);
  Subject& subject = subjects.front();
  if (moment() != Moment::step) return note_calm(subject, 0, true);
  if (facts.past.has_grown && step_metric != nullptr && step_metric->blame == Blame::largest_gradient) {
    subject.baseline = fresh_baseline(rule);
  }
  const double value =
      step_metric != nullptr ? step_metric->read(facts) : scalar_of(*facts.step, rule.metric);
  observe(subject, value, facts.past.steps > rule.warmup_steps);
}

void Watch::observe_tensors(const StepFacts& facts, const Roster& roster) {
  const model::StepRecord& record = *facts.record;
  if (!facts.step->has_detail || record.tensors.empty()) return;
  count_up(memory.steps_seen);
  for (; memory.tensors_seen < roster.tensors().size(); ++memory.tensors_seen) {
    const Roster::Tensor& tensor = roster.tensors()[memory.tensors_seen];
    if ((!rule.kind || *rule.kind == name_of(tensor.kind)) && watches(rule, tensor.name)) {
      subjects.push_back({fresh_baseline(rule), memory.tensors_seen});
    }
  }
  const bool is_warm = facts.past.steps > rule.warmup_steps;
  // What an overflow leaves finite is no sample of a gradient.
  const bool skips_gradients = rule.relative && record.totals.non_finite_count > 0;
  for (Subject& subject : subjects) {
    const std::uint32_t place = roster.place_of(subject.number);
    if (place == Roster::kNowhere) {
      if (placed_metric != nullptr) observe(subject, placed_metric->when_absent, is_warm);
    } else if (!skips_gradients || record.schema->tensors[place].kind != model::TensorKind::gradient) {
      const double value = placed_metric != nullptr ? placed_metric->read(record, place)
                                                    : read_metric(*tensor_metric, record, place);
      observe(subject, value, is_warm);
    }
  }
}

void Watch::observe_between_steps(const StepFacts& facts) {
  breaches.clear();
  recovery.reset();
  if (moment() != (facts.end != nullptr ? Moment::end : Moment::silence)) return;
  const bool is_overdue =
      facts.end != nullptr || facts.silence.idle_s > rule.patience * facts.past.longest_pause_s;
  Subject& subject = subjects.front();
  if (subject.is_reported || !is_overdue || facts.past.steps < rule.warmup_steps) return;
  if (const auto breach = judge(subject, step_metric->read(facts))) {
    subject.calm_steps = 0;
    breaches.push_back(*breach);
  }
}

// A figure that does not exist is no evidence either way: an overflow amid an explosion does not end it.
void Watch::observe(Subject& subject, double value, bool is_warm) {
  if (std::isnan(value)) return;
  memory.has_evidence = true;
  if (!std::isfinite(subject.first)) subject.first = value;
  const bool is_judged = is_warm && (!rule.relative || subject.baseline.is_ready());
  const auto breach = is_judged ? judge(subject, value) : std::nullopt;
  if (!breach) {
    note_calm(subject, value, is_judged);
    if (rule.relative) subject.baseline.add(value);
    return;
  }
  count_up(subject.streak);
  subject.calm_steps = 0;
  if (subject.streak < rule.for_steps) return;  // and the baseline waits, or it would chase what it measures
  if (rule.relative && !rule.hold) subject.baseline.add(value);
  const bool is_unusual = subject.streak >= rule.patience * subject.longest_streak;
  if (!subject.is_reported && is_unusual && subject.healthy_steps >= rule.after_healthy_steps) {
    breaches.push_back(*breach);
  }
}

void Watch::note_calm(Subject& subject, double value, bool is_judged) {
  // A breach from the very start, such as LoRA's zeros, is not a habit of the tensor.
  if (subject.healthy_steps > 0) subject.longest_streak = std::max(subject.longest_streak, subject.streak);
  subject.streak = 0;
  count_up(subject.calm_steps);
  if (is_judged) count_up(subject.healthy_steps);
  if (!subject.is_reported || subject.calm_steps < rule.recover_steps) return;
  subject.is_reported = false;
  if (--memory.open_episodes == 0) recovery = Breach{&subject, value};
}

std::optional<Breach> Watch::judge(Subject& subject, double value) const {
  const model::Baseline& baseline = subject.baseline;
  if (std::abs(value) < rule.share_of_first * std::abs(subject.first)) return std::nullopt;
  Breach breach{&subject, value, kNoFigure, value};
  if (rule.above || rule.below) {
    if (rule.relative) breach.compared = baseline.ratio(value);
    const bool is_above = rule.above && breach.compared > *rule.above;
    if (!is_above && !(rule.below && breach.compared < *rule.below)) return std::nullopt;
    breach.limit = is_above ? *rule.above : *rule.below;
    if (rule.deviations && !(baseline.deviations(value) * (is_above ? 1 : -1) > *rule.deviations)) {
      return std::nullopt;
    }
  } else {
    breach.compared = baseline.deviations(value);
    breach.limit = std::copysign(*rule.deviations, breach.compared);
    if (!(std::abs(breach.compared) > *rule.deviations)) return std::nullopt;
  }
  if (rule.relative) breach.usual = baseline.usual();
  return breach;
}

bool Watch::is_breached(std::optional<std::uint32_t> tensor) const {
  const auto is_in_breach = [&](const Subject& subject) {
    return subject.is_reported || (subject.streak > 0 && subject.healthy_steps >= rule.after_healthy_steps);
  };
  if (!tensor || rule.tensors.empty()) return std::ranges::any_of(subjects, is_in_breach);
  const auto found = std::ranges::lower_bound(subjects, *tensor, {}, &Subject::number);
  return found != subjects.end() && found->number == *tensor && is_in_breach(*found);
}

bool Watch::open_episodes(std::uint64_t now) {
  if (breaches.empty()) return false;
  const bool is_spreading =
      memory.open_episodes > kNamedTensors && memory.cooldown.steps_since_alert(now) < kSpreadingSteps;
  if (!is_spreading && !memory.cooldown.admits(now, rule.cooldown_steps)) return false;
  for (const Breach& breach : breaches) breach.subject->is_reported = true;
  memory.open_episodes += breaches.size();
  return !is_spreading;
}

}  // namespace monitor::daemon
