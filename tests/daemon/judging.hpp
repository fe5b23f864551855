// Short ways to write steps and to judge them.
#pragma once

#include "daemon/config/config.hpp"
#include "daemon/rules/rules.hpp"
#include "kernels/core/formatted.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {

using Alerts = std::vector<model::Alert>;
using Lines = std::vector<std::string>;
using Rules = std::vector<model::Rule>;
using Steps = std::vector<model::StepRecord>;

inline Alerts judge(const Rules& rules, const Steps& steps) {
  daemon::Judge judge(rules);
  model::StepSummary last;
  Alerts alerts;
  for (const model::StepRecord& record : steps) {
    last = summarize(record, last);
    std::ranges::move(judge.step(record, last), std::back_inserter(alerts));
  }
  std::ranges::move(judge.end({}), std::back_inserter(alerts));
  return alerts;
}

inline Rules built_in(const std::string& config = "") {
  return daemon::parse_config(config, "my.yaml").rules;
}

// The one rule `r` with these keys.
inline Rules only(const std::string& keys) { return {built_in("alerts: [{name: r, " + keys + "}]").back()}; }

inline Lines brief(const Alerts& alerts) {
  Lines lines;
  for (const model::Alert& alert : alerts) {
    lines.push_back(
        formatted("{} {}{}", alert.step, alert.rule, alert.severity == model::Severity::info ? "." : ""));
  }
  return lines;
}

// One step for each character: '.' has norm 1, '^' has norm 100, '0' has none, '-' is absent and 'x'
// overflows.
inline Steps pattern(const std::string& marks, std::optional<double> scale = std::nullopt) {
  const std::map<char, std::vector<float>> values{
      {'.', {1}}, {'^', {100}}, {'0', {0}}, {'-', {}}, {'x', {kInf}}};
  Steps steps;
  for (const char mark : marks) {
    std::vector<float> stored = values.at(mark);
    for (float& value : stored) value *= static_cast<float>(scale.value_or(1));
    steps.push_back(record_of(std::ssize(steps), {{"w", stored}}, scale));
  }
  return steps;
}

// A healthy tensor, and beside it one with this name that follows the marks.
inline Steps beside_healthy(const std::string& name, const std::string& marks) {
  const std::map<char, std::vector<float>> values{{'.', {1}}, {'v', {1e-12F}}, {'0', {0}}, {'-', {}}};
  Steps steps;
  for (const char mark : marks)
    steps.push_back(record_of(std::ssize(steps), {{"head", {1}}, {name, values.at(mark)}}));
  return steps;
}

inline Steps with_losses(const std::vector<double>& losses) {
  Steps steps = pattern(std::string(losses.size(), '.'));
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i].loss = losses[i];
  return steps;
}

inline std::string times(std::size_t count, const std::string& marks) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += marks;
  return all;
}

inline Steps with_scalar(const std::string& name, const std::vector<double>& values) {
  Steps steps = pattern(std::string(values.size(), '.'));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    steps[i].schema =
        std::make_shared<model::Schema>(model::Schema{steps[i].schema->tensors, {"tokens", name}});
    steps[i].scalars = {1e6, values[i]};
  }
  return steps;
}

}  // namespace monitor::test
