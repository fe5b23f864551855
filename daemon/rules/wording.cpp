#include "daemon/rules/wording.hpp"

#include <cmath>
#include <ranges>
#include <utility>

#include "daemon/rules/ranks.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/spelling.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

using model::Alert;

constexpr std::size_t kErrorBytes = 300;

// On one side of the limits no subtraction is needed, which could round two tiny values to one distance.
bool is_worse(const Breach& a, const Breach& b) {
  if (a.limit != b.limit) return std::abs(a.compared - a.limit) > std::abs(b.compared - b.limit);
  return a.compared > a.limit ? a.compared > b.compared : a.compared < b.compared;
}

const std::string& name_of(const Breach& breach, const Roster& roster) {
  return roster.tensors()[breach.subject->number].name;
}

std::string against_limit(const model::Rule& rule, const Breach& breach) {
  const char* side = breach.compared > breach.limit ? "above" : "below";
  if (!rule.relative) return formatted("{:g}, {} {:g}", breach.value, side, breach.limit);
  if (rule.above || rule.below) {
    return formatted("{:g}, {:.3g} times its usual {:.3g}", breach.value, breach.compared, breach.usual);
  }
  return formatted("{:g}, {:.3g} deviations {} its usual {:.3g}", breach.value, std::abs(breach.compared),
                   side, breach.usual);
}

std::string describe(const Watch& watch, const Breach& worst, const Roster& roster) {
  const model::Rule& rule = watch.rule;
  const std::string figure = against_limit(rule, worst);
  if (rule.tensors.empty()) {
    const std::string_view phrase = watch.step_metric != nullptr ? watch.step_metric->phrase : "";
    if (phrase.ends_with("{}")) return std::string(phrase.substr(0, phrase.size() - 2)) + figure;
    return phrase.empty() || worst.value == 0 ? rule.metric + " is " + figure : std::string(phrase);
  }
  const Roster::Tensor& tensor = roster.tensors()[worst.subject->number];
  if (watch.placed_metric != nullptr && !watch.placed_metric->phrase.empty() && worst.value != 0) {
    return formatted("the {} of {} {}", name_of(tensor.kind), tensor.name, watch.placed_metric->phrase);
  }
  return formatted("{} of {} is {}", rule.metric, tensor.name, figure);
}

std::string list_others(const std::vector<Breach>& breaches, const Roster& roster) {
  const std::size_t named = std::min(breaches.size(), kNamedTensors);
  std::string text = formatted(" (the worst of {} tensors; also ", breaches.size());
  for (std::size_t i = 1; i < named; ++i) text += (i > 1 ? ", " : "") + name_of(breaches[i], roster);
  return text + (named < breaches.size() ? formatted(" and {} more)", breaches.size() - named) : ")");
}

std::optional<std::string> largest_gradient(const model::StepRecord& record) {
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

std::string cause_of(const model::RunEnd& end) {
  if (end.ending == model::Ending::vanished) return "it was killed or crashed without closing its run";
  return error_line(end.error.value_or("it gave no reason"));
}

void add_blame(Alert& alert, Blame blame, const StepFacts& facts) {
  if (blame == Blame::damaged_tensor && facts.step->totals.non_finite_count > 0) {
    alert.tensor = facts.step->bad_tensor;
    alert.message += ": " + describe_damage(*facts.step);
  } else if (blame == Blame::largest_gradient) {
    alert.tensor = largest_gradient(*facts.record);
    if (alert.tensor) alert.message += ": the largest gradient is " + *alert.tensor;
  } else if (blame == Blame::ending) {
    alert.message += ": " + cause_of(*facts.end);
  }
}

}  // namespace

Alert alert_for_breaches(Watch& watch, const StepFacts& facts, const Roster& roster) {
  const model::Rule& rule = watch.rule;
  std::ranges::stable_sort(watch.breaches, is_worse);
  const Breach& worst = watch.breaches.front();
  Alert alert{.step = facts.past.step, .rule = rule.name, .severity = rule.severity, .value = worst.value};
  alert.message = describe(watch, worst, roster);
  if (worst.subject->streak > 1) alert.message += formatted(" for {} steps", worst.subject->streak);
  if (!rule.tensors.empty()) alert.tensor = name_of(worst, roster);
  if (watch.breaches.size() > 1) alert.message += list_others(watch.breaches, roster);
  if (watch.step_metric != nullptr) add_blame(alert, watch.step_metric->blame, facts);
  if (facts.step != nullptr)
    add_ranks(alert, watch.step_metric != nullptr ? watch.step_metric->blame : Blame::nothing, *facts.step);
  if (!rule.advice.empty()) alert.message += (alert.message.ends_with('.') ? " " : ". ") + rule.advice;
  return alert;
}

Alert alert_for_recovery(const Watch& watch, const StepFacts& facts, const Roster& roster) {
  const model::Rule& rule = watch.rule;
  Alert alert{.step = facts.past.step,
              .rule = rule.name,
              .severity = model::Severity::info,
              .value = watch.recovery->value,
              .message = "recovered: the trainer sends steps again"};
  if (!rule.tensors.empty()) alert.tensor = name_of(*watch.recovery, roster);
  if (watch.moment() == Moment::step) {
    alert.message = formatted("recovered: {} has been within the limits for {}", rule.metric,
                              model::counted(rule.recover_steps, "step"));
  }
  return alert;
}

std::vector<Alert> alerts_for_unmatched(const Watch& watch, const Past& past, const Roster& roster) {
  const model::Rule& rule = watch.rule;
  std::vector<Alert> alerts;
  const auto add = [&](const std::string& fault) {
    alerts.push_back(config_alert(past.step, model::Severity::warning,
                                  formatted("in the rule '{}', {}", rule.name, fault)));
  };
  if (rule.tensors.empty() && watch.step_metric == nullptr && !watch.memory.has_evidence) {
    add(formatted("the trainer has logged no scalar '{}'", rule.metric.substr(kScalarPrefix.size())));
  }
  for (const std::string& glob : rule.tensors) {
    const auto is_match = [&](const Subject& subject) {
      return model::matches(glob, roster.tensors()[subject.number].name);
    };
    if (std::ranges::any_of(watch.subjects, is_match)) continue;
    std::vector<std::string_view> names;
    for (const Roster::Tensor& tensor : roster.tensors()) {
      if (!model::matches(glob, tensor.name)) names.push_back(tensor.name);
    }
    std::string hint = " that its `kind` and `except` leave in";
    if (names.size() == roster.tensors().size()) hint = model::did_you_mean(glob, names);
    if (hint.empty()) hint = formatted("; this run's names are like '{}'", names[names.size() / 2]);
    add(formatted("the pattern '{}' matches no tensor{}", glob, hint));
  }
  return alerts;
}

Alert config_alert(std::int64_t step, model::Severity severity, std::string message) {
  return {
      .step = step, .rule = std::string(kConfigRule), .severity = severity, .message = std::move(message)};
}

std::string error_line(std::string_view error) {
  const std::size_t last_frame = error.rfind("\n  File \"");
  if (last_frame != std::string_view::npos) error.remove_prefix(last_frame + 1);
  std::string line;
  for (const auto part : std::views::split(error, '\n')) {
    const std::string_view text(part.begin(), part.end());
    if (text.empty() || (last_frame != std::string_view::npos && text.starts_with(' '))) continue;
    line.append(line.empty() ? "" : " ").append(text.substr(0, kErrorBytes + 1));
    if (!line.ends_with(':') || line.size() > kErrorBytes) break;  // or else it only announces the next
  }
  return line.size() > kErrorBytes ? line.substr(0, kErrorBytes) + "..." : line;
}

std::string describe_changes(const std::vector<model::Rule>& before, const std::vector<model::Rule>& after) {
  std::map<std::string, std::string> lists;
  const auto note = [&](const char* verb, const model::Rule& rule) {
    lists[verb] += (lists[verb].empty() ? "" : ", ") + rule.name;
  };
  for (const model::Rule& rule : after) {
    const auto old = std::ranges::find(before, rule.name, &model::Rule::name);
    if (old == before.end() || *old != rule) note(old == before.end() ? "added" : "changed", rule);
  }
  for (const model::Rule& rule : before) {
    if (!std::ranges::contains(after, rule.name, &model::Rule::name)) note("removed", rule);
  }
  std::string text;
  for (const auto& [verb, names] : lists) text += formatted("{}{} {}", text.empty() ? "" : "; ", verb, names);
  return text.empty() ? "no rule has changed" : text;
}

}  // namespace monitor::daemon
