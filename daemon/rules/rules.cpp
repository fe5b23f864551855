#include "daemon/rules/rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "daemon/rules/metrics.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

using model::Rule;
using model::StepRecord;
using model::StepSummary;

constexpr std::size_t kNormWindow = 128;
constexpr std::size_t kFewestNorms = 20;

struct Reading {
  const std::string* subject;  // a tensor's name, or the metric's for a figure of the step
  double value;
};

// The median, which a spike does not move. 0 while there are too few.
double usual_norm(const std::deque<double>& norms) {
  if (norms.size() < kFewestNorms) return 0;
  std::vector<double> sorted(norms.begin(), norms.end());
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  return *middle;
}

std::vector<Reading> read_step(const Rule& rule, const StepFacts& facts) {
  if (const StepMetric* metric = find_metric(step_metrics(), rule.metric)) {
    return {{&rule.metric, metric->read(facts)}};
  }
  const auto name = std::string_view(rule.metric).substr(kScalarPrefix.size());
  for (const model::Scalar& scalar : facts.step.scalars) {
    if (scalar.name == name) return {{&rule.metric, scalar.value}};
  }
  return {};
}

std::vector<Reading> read_tensors(const Rule& rule, const std::string& glob, RuleState& state,
                                  const StepRecord& record) {
  const auto& tensors = record.schema->tensors;
  if (record.tensors.size() != tensors.size()) return {};
  if (state.schema != record.schema) {
    state.schema = record.schema;
    state.matches.clear();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i].absent && ::fnmatch(glob.c_str(), tensors[i].name.c_str(), 0) == 0) {
        state.matches.push_back(i);
      }
    }
  }
  const TensorMetric* metric = find_metric(tensor_metrics(), rule.metric);
  std::vector<Reading> readings;
  readings.reserve(state.matches.size());
  for (const std::size_t i : state.matches) {
    const kernels::Partial& partial = record.tensors[i].partial;
    const double divisor = divisor_for(tensors[i], record.scale_before);
    readings.push_back({&tensors[i].name, metric->read({partial, kernels::figures_of(partial, divisor)})});
  }
  return readings;
}

bool is_above(const Rule& rule, double value) { return rule.above && value > *rule.above; }
bool is_below(const Rule& rule, double value) { return rule.below && value < *rule.below; }

// The limit that a breaching value has passed.
double limit_for(const Rule& rule, double value) {
  return (is_above(rule, value) ? rule.above : rule.below).value_or(0);
}

// Whether `a` lies further past its limit than `b`. On one side no subtraction is needed, which could round
// two tiny values to the same distance.
bool is_worse(const Rule& rule, double a, double b) {
  if (is_above(rule, a) == is_above(rule, b)) return is_above(rule, a) ? a > b : a < b;
  return std::abs(a - limit_for(rule, a)) > std::abs(b - limit_for(rule, b));
}

// Advances the streaks and returns the readings that have been past a limit for long enough. A figure that
// does not exist is no evidence either way: an overflow in the middle of an explosion does not end it.
std::vector<Reading> breaches(const Rule& rule, RuleState& state, const std::vector<Reading>& readings) {
  std::vector<Reading> lasting;
  bool has_evidence = false;
  for (const Reading& reading : readings) {
    if (std::isnan(reading.value)) continue;
    has_evidence = true;
    if (!is_above(rule, reading.value) && !is_below(rule, reading.value)) {
      state.streaks.erase(*reading.subject);
    } else if (++state.streaks[*reading.subject] >= rule.for_steps) {
      lasting.push_back(reading);
    }
  }
  if (has_evidence && lasting.empty()) state.episode.calm();
  return lasting;
}

std::optional<std::string> largest_gradient(const StepRecord& record) {
  std::optional<std::string> name;
  double largest = 0;
  for (std::size_t i = 0; i < std::min(record.tensors.size(), record.schema->tensors.size()); ++i) {
    const model::TensorInfo& tensor = record.schema->tensors[i];
    const double norm = record.tensors[i].partial.moments.squares().norm();
    if (tensor.kind == model::TensorKind::gradient && norm > largest) {
      largest = norm;
      name = tensor.name;
    }
  }
  return name;
}

// Adds the tensor behind a figure of the whole step.
void add_blame(model::Alert& alert, const Rule& rule, const StepRecord& record, const StepSummary& step) {
  const StepMetric* metric = find_metric(step_metrics(), rule.metric);
  const Blame blame = metric != nullptr ? metric->blame : Blame::nothing;
  if (blame == Blame::damaged_tensor && step.totals.non_finite_count > 0) {
    alert.tensor = step.bad_tensor;
    alert.message += ": " + describe_damage(step);
  } else if (blame == Blame::largest_gradient) {
    alert.tensor = largest_gradient(record);
    if (alert.tensor) alert.message += ": the largest gradient is " + *alert.tensor;
  }
}

std::string describe_breach(const Rule& rule, const Reading& worst) {
  const std::string value = std::format("{:g}", worst.value);
  const std::string limit =
      std::format("{} {:g}", is_above(rule, worst.value) ? "above" : "below", limit_for(rule, worst.value));
  const StepMetric* metric = rule.tensors ? nullptr : find_metric(step_metrics(), rule.metric);
  if (metric != nullptr && worst.value != 0)
    return std::vformat(metric->phrase, std::make_format_args(value, limit));
  return std::format("{}{} is {}, {}", rule.metric, rule.tensors ? " of " + *worst.subject : "", value,
                     limit);
}

model::Alert alert_for(const Rule& rule, const std::vector<Reading>& lasting, const StepRecord& record,
                       const StepSummary& step) {
  const Reading worst = std::ranges::min(
      lasting, [&](const Reading& a, const Reading& b) { return is_worse(rule, a.value, b.value); });
  model::Alert alert{.step = step.step, .rule = rule.name, .severity = rule.severity, .value = worst.value};
  alert.message = describe_breach(rule, worst);
  if (rule.for_steps > 1) alert.message += std::format(" for {} steps", rule.for_steps);
  if (rule.tensors) {
    alert.tensor = *worst.subject;
    if (lasting.size() > 1) alert.message += std::format(" (the worst of {} tensors)", lasting.size());
  } else {
    add_blame(alert, rule, record, step);
  }
  if (!rule.advice.empty()) alert.message += ". " + rule.advice;
  return alert;
}

}  // namespace

bool Episode::breach() {
  const std::uint64_t calm_steps = std::exchange(calm_steps_, 0);
  if (calm_steps >= kForgetSteps) {
    calm_steps_to_end_ = kFirstCalmSteps;
    return true;
  }
  if (calm_steps < calm_steps_to_end_) return false;
  calm_steps_to_end_ *= 2;
  return true;
}

std::vector<model::Alert> evaluate(std::span<const Rule> rules, RulesState& state, const StepRecord& record,
                                   const StepSummary& step) {
  state.rules.resize(rules.size());
  const StepFacts facts{step, usual_norm(state.recent_norms)};
  std::vector<model::Alert> alerts;
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const Rule& rule = rules[i];
    RuleState& rule_state = state.rules[i];
    const auto readings =
        rule.tensors ? read_tensors(rule, *rule.tensors, rule_state, record) : read_step(rule, facts);
    const auto lasting = breaches(rule, rule_state, readings);
    if (!lasting.empty() && rule_state.episode.breach())
      alerts.push_back(alert_for(rule, lasting, record, step));
  }
  if (const auto norm = grad_norm_of(step)) {
    state.recent_norms.push_back(*norm);
    if (state.recent_norms.size() > kNormWindow) state.recent_norms.pop_front();
  }
  return alerts;
}

}  // namespace monitor::daemon
