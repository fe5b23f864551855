#include "daemon/config/alerts_section.hpp"

#include "daemon/rules/metrics.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/spelling.hpp"

namespace monitor::daemon {
namespace {

using model::Rule;
using Fields = Setting::Fields;

const Words kRuleKeys{
    "name",      "enabled",  "tensors",         "except",         "kind",          "metric",
    "above",     "below",    "relative",        "deviations",     "window",        "hold",
    "for_steps", "patience", "warmup_steps",    "cooldown_steps", "recover_steps", "after_healthy_steps",
    "unless",    "optional", "report_recovery", "severity",       "advice",        "share_of_first"};

template <class Metric>
void add_names(std::span<const Metric> metrics, Words& names) {
  for (const Metric& metric : metrics) names.push_back(metric.name);
}

Words metric_names(bool of_tensors) {
  Words names;
  if (of_tensors) {
    add_names(model::tensor_metrics(), names);
    add_names(placed_metrics(), names);
  } else {
    add_names(step_metrics(), names);
  }
  return names;
}

bool is_metric(const std::string& name, bool of_tensors) {
  if (!of_tensors && name.starts_with(kScalarPrefix) && name != kScalarPrefix) return true;
  return std::ranges::count(metric_names(of_tensors), name) > 0;
}

void check_metric(const Rule& rule, const Setting& where) {
  const std::string& name = rule.metric;
  const bool of_tensors = !rule.tensors.empty();
  if (is_metric(name, of_tensors)) return;
  if (is_metric(name, !of_tensors)) {
    where.refuse(of_tensors ? formatted("'{}' is a figure of the whole step: remove 'tensors'", name)
                            : formatted("'{}' is a figure of a tensor: add 'tensors: \"*\"'", name));
  }
  Words known = metric_names(of_tensors);
  const std::string guess = model::did_you_mean(name, known);
  const std::string scalar = formatted("{}{} for a scalar that the trainer logs", kScalarPrefix, name);
  if (!of_tensors) known.emplace_back(scalar);
  where.refuse(formatted("unknown metric '{}'{}", name, guess.empty() ? ": use " + either(known) : guess));
}

std::string read_kind(const Setting& setting) {
  Words kinds;
  for (int kind = 0; model::is_tensor_kind(kind); ++kind) {
    kinds.push_back(name_of(static_cast<model::TensorKind>(kind)));
  }
  return std::string(kinds[setting.choice(kinds)]);
}

model::Severity read_severity(const Setting& setting) {
  const auto names = names_of(model::Severity{});
  return static_cast<model::Severity>(setting.choice({names.begin(), names.end()}));
}

void read_field(const std::string& key, const Setting& value, Rule& rule) {
  if (key == "tensors") rule.tensors = value.texts();
  if (key == "except") rule.except = value.texts();
  if (key == "kind") rule.kind = read_kind(value);
  if (key == "metric") rule.metric = value.text();
  if (key == "above") rule.above = value.number();
  if (key == "below") rule.below = value.number();
  if (key == "relative") rule.relative = value.flag();
  if (key == "deviations") rule.deviations = value.number(0);
  if (key == "window") rule.window = value.integer(model::Baseline::kFewestValues);
  if (key == "hold") rule.hold = value.flag();
  if (key == "share_of_first") rule.share_of_first = value.number(0);
  if (key == "for_steps") rule.for_steps = value.positive_integer();
  if (key == "patience") rule.patience = value.number(0);
  if (key == "warmup_steps") rule.warmup_steps = value.integer(0);
  if (key == "after_healthy_steps") rule.after_healthy_steps = value.integer(0);
  if (key == "cooldown_steps") rule.cooldown_steps = value.integer(0);
  if (key == "recover_steps") rule.recover_steps = value.positive_integer();
  if (key == "report_recovery") rule.report_recovery = value.flag();
  if (key == "unless") rule.unless = value.texts();
  if (key == "optional") rule.optional = value.flag();
  if (key == "severity") rule.severity = read_severity(value);
  if (key == "advice") rule.advice = value.text();
}

void check_limits(const Rule& rule, const Setting& item) {
  if (!rule.above && !rule.below && !(rule.relative && rule.deviations)) {
    item.refuse("this rule has no limit: give 'above' or 'below', or 'relative: true' and 'deviations'");
  }
  if (rule.above && rule.below && *rule.below > *rule.above) {
    item.refuse(formatted("every value is above {} or below {}: swap the two", *rule.above, *rule.below));
  }
}

// A key that would do nothing is a mistake that the user wants to hear of.
void check_keys(const Rule& rule, const Fields& fields) {
  const auto refuse_any = [&](const Words& keys, std::string_view cause) {
    for (const auto& [key, value] : fields) {
      if (std::ranges::contains(keys, key)) value.refuse(formatted("'{}' {}", key, cause));
    }
  };
  if (!rule.relative) refuse_any({"deviations", "window", "hold"}, "needs 'relative: true'");
  if (!rule.tensors.empty()) return;
  refuse_any({"tensors"}, "is an empty list: give a pattern, or remove it for a figure of the whole step");
  refuse_any({"except", "kind"}, "needs 'tensors'");
  const StepMetric* metric = model::find_metric(step_metrics(), rule.metric);
  if (metric != nullptr && metric->moment != Moment::step) {
    refuse_any({"relative", "for_steps", "after_healthy_steps"},
               formatted("does not go with {}, which is read between steps", rule.metric));
  }
}

Rule read_rule(const Setting& item, const Fields& fields, Rule rule) {
  for (const auto& [key, value] : fields) read_field(key, value, rule);
  check_keys(rule, fields);
  check_metric(rule, fields.contains("metric") ? fields.at("metric") : item);
  check_limits(rule, item);
  return rule;
}

std::string guess_among(const std::string& name, const std::set<std::string>& names) {
  return model::did_you_mean(name, Words(names.begin(), names.end()));
}

}  // namespace

void RuleBook::lay_over(const Setting& alerts) {
  std::set<std::string> seen;
  std::vector<Setting> references;
  for (const Setting& item : alerts.items("a rule")) {
    const Fields fields = item.fields(kRuleKeys);
    if (!fields.contains("name")) item.refuse("this rule has no 'name'");
    const std::string name = fields.at("name").text();
    if (!seen.insert(name).second) item.refuse(formatted("the rule '{}' is given twice: rename one", name));
    const bool is_enabled = !fields.contains("enabled") || fields.at("enabled").flag();
    const bool amends = !fields.contains("metric");
    const auto earlier = std::ranges::find(rules, name, &Rule::name);
    if (amends && (is_enabled ? earlier == rules.end() : !names.contains(name))) {
      item.refuse(formatted("this rule has no 'metric', and there is no built-in rule '{}' to change{}", name,
                            guess_among(name, names)));
    }
    names.insert(name);
    if (fields.contains("unless")) references.push_back(fields.at("unless"));

    if (!is_enabled) {
      if (earlier != rules.end()) rules.erase(earlier);
    } else if (earlier != rules.end()) {
      *earlier = read_rule(item, fields, amends ? *earlier : Rule{.name = name});
    } else {
      rules.push_back(read_rule(item, fields, {.name = name}));
    }
  }
  for (const Setting& unless : references) {
    for (const std::string& name : unless.texts()) {
      if (!names.contains(name))
        unless.refuse(formatted("there is no rule '{}'{}", name, guess_among(name, names)));
    }
  }
}

}  // namespace monitor::daemon
