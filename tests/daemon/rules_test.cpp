#include "daemon/rules/rules.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <format>
#include <fstream>

#include "daemon/config/config.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Lines = std::vector<std::string>;
using Steps = std::vector<model::StepRecord>;

std::vector<model::Alert> judge(const std::vector<model::Rule>& rules, const Steps& steps) {
  daemon::RulesState state;
  model::StepSummary last;
  std::vector<model::Alert> alerts;
  for (const model::StepRecord& record : steps) {
    last = summarize(record, last);
    std::ranges::move(evaluate(rules, state, record, last), std::back_inserter(alerts));
  }
  return alerts;
}

std::vector<model::Rule> built_in() { return daemon::load_config({}).rules; }

Lines brief(const std::vector<model::Alert>& alerts) {
  Lines lines;
  for (const model::Alert& alert : alerts) lines.push_back(std::format("{} {}", alert.step, alert.rule));
  return lines;
}

// One step for each character: '.' has norm 1, '^' has norm 100 and 'x' overflows.
Steps pattern(const std::string& marks, std::optional<double> scale = std::nullopt) {
  const std::map<char, float> norms{{'.', 1}, {'^', 100}, {'x', kInf}};
  Steps steps;
  for (const char mark : marks) {
    const auto stored = static_cast<float>(norms.at(mark) * scale.value_or(1));
    steps.push_back(record_of(std::ssize(steps), {{"w", {stored}}}, scale));
  }
  return steps;
}

Steps trace(const std::string& name) {
  std::ifstream file(std::format("{}/{}.txt", MONITOR_TRACES, name));
  Steps steps;
  double loss = 0;
  double scale = 0;
  for (std::string norm; file >> loss >> scale >> norm;) {
    steps.push_back(
        record_of(std::ssize(steps), {{"all", {static_cast<float>(std::stod(norm) * scale)}}}, scale));
    steps.back().loss = loss;
  }
  REQUIRE(steps.size() == 2000);
  return steps;
}

model::Rule high_norm(std::uint64_t for_steps = 1) {
  return {.name = "high", .metric = "grad_norm", .above = 10, .for_steps = for_steps};
}

TEST_CASE("an episode gives one alert, and a later episode another") {
  CHECK(brief(judge({high_norm()}, pattern("..^^^^.^......^^"))) == Lines{"2 high", "14 high"});
}

TEST_CASE("for_steps needs steps in a row, and a step without the figure does not break the row") {
  CHECK(judge({high_norm(3)}, pattern("^^.^^.^^")).empty());
  CHECK(brief(judge({high_norm(3)}, pattern(".^x^x^"))) == Lines{"5 high"});
}

TEST_CASE("a flapping condition does not flood, and alerts again after a long calm") {
  const std::size_t period = GENERATE(2, 7, 50, 300);
  std::string marks;
  while (marks.size() < 5000) marks += "^" + std::string(period - 1, '.');
  marks += std::string(1000, '.') + "^";
  const auto alerts = judge({high_norm()}, pattern(marks));
  CHECK(alerts.size() <= 8);
  CHECK(alerts.back().step == std::ssize(marks) - 1);
}

TEST_CASE("one event on 300 tensors is one alert that names the worst match") {
  std::vector<Values> tensors{{"head", {1e9F}}, {"blocks.absent", {}}};
  for (int i = 0; i < 300; ++i) tensors.push_back({std::format("blocks.{}", i), {i == 123 ? 900.F : 50.F}});
  tensors[9].values = {20};
  const Steps steps{record_of(0, tensors), record_of(1, tensors)};
  const auto alerts = judge({{.name = "a", .tensors = "blocks.*", .metric = "l2_norm", .above = 10},
                             {.name = "b", .tensors = "blocks.*", .metric = "l2_norm", .below = 60}},
                            steps);
  REQUIRE(alerts.size() == 2);
  CHECK(alerts[0].tensor == "blocks.123");
  CHECK(alerts[0].value == 900);
  CHECK(alerts[0].message == "l2_norm of blocks.123 is 900, above 10 (the worst of 300 tensors)");
  CHECK(alerts[1].tensor == "blocks.7");
}

TEST_CASE("for_steps counts each tensor on its own") {
  const auto step = [](int number, float a, float b) { return record_of(number, {{"a", {a}}, {"b", {b}}}); };
  const model::Rule rule{.name = "r", .tensors = "*", .metric = "max", .above = 5, .for_steps = 2};
  CHECK(brief(judge({rule}, {step(0, 9, 1), step(1, 1, 9), step(2, 9, 1), step(3, 9, 1)})) == Lines{"3 r"});
}

TEST_CASE("rules see gradients unscaled, and other tensors as stored") {
  const Steps steps{record_of(0, {{"g", {32768}}, {"w", {3}, {}, model::TensorKind::weight}}, 65536)};
  const auto alerts = judge({{.name = "r", .tensors = "*", .metric = "abs_max", .above = 1}}, steps);
  REQUIRE(alerts.size() == 1);
  CHECK(alerts[0].message == "abs_max of w is 3, above 1");
}

TEST_CASE("a rule can watch one of the trainer's scalars") {
  Steps steps = pattern("..");
  steps[1].schema =
      std::make_shared<model::Schema>(model::Schema{steps[1].schema->tensors, {"tokens", "lr"}});
  steps[1].scalars = {1e6, 0.5};
  const auto alerts = judge({{.name = "r", .metric = "scalar.lr", .above = 0.1}}, steps);
  REQUIRE(brief(alerts) == Lines{"1 r"});
  CHECK(alerts[0].value == 0.5);
}

TEST_CASE("the built-in rules are quiet on real healthy runs") {
  CHECK(judge(built_in(), trace(GENERATE("healthy-bf16", "healthy-f16"))).empty());
}

TEST_CASE("the built-in rules find real bad batches and a real divergence") {
  CHECK(brief(judge(built_in(), trace("bad-batch"))) == Lines{"700 norm-spike", "1500 norm-spike"});
  Lines diverged = brief(judge(built_in(), trace("lr-jump")));
  CHECK(diverged.size() <= 30);
  diverged.resize(2);
  CHECK(diverged == Lines{"1201 norm-spike", "1205 exploding-norm"});
}

TEST_CASE("sixteen start-up backoffs and zero gradients at the start raise nothing") {
  Steps steps;
  for (int i = 0; i < 16; ++i) steps.push_back(record_of(i, {{"w", {kInf}}}, std::ldexp(1, 32 - i)));
  for (int i = 16; i < 90; ++i) steps.push_back(record_of(i, {{"w", {i < 60 ? 0.F : 65536.F}}}, 65536));
  CHECK(judge(built_in(), steps).empty());
}

TEST_CASE("a non-finite gradient that no loss scale explains is critical at once") {
  const auto scale = GENERATE(std::optional<double>(), std::optional(1.0));
  const auto alerts = judge(built_in(), pattern(".xxxxxxxxxx", scale));
  REQUIRE(brief(alerts) == Lines{"1 non-finite-gradients"});
  CHECK(alerts[0].severity == model::Severity::critical);
  CHECK(alerts[0].tensor == "w");
  CHECK_THAT(alerts[0].message, ContainsSubstring("1 non-finite element in w, the first at [0]"));
}

TEST_CASE("overflow on every step is a collapse long before the scale is 0") {
  Steps steps;
  for (int i = 0; i < 200; ++i) steps.push_back(record_of(i, {{"w", {kNan}}}, std::ldexp(1.0F, 16 - i)));
  CHECK(brief(judge(built_in(), steps)) ==
        Lines{"16 non-finite-gradients", "17 scale-collapse", "24 persistent-overflow"});
}

TEST_CASE("a non-finite loss is critical, and a missing loss is not") {
  Steps steps = pattern("...");
  steps[2].loss = GENERATE(kNan, kInf, -kInf);
  CHECK(brief(judge(built_in(), steps)) == Lines{"2 non-finite-loss"});
}

TEST_CASE("gradients whose loss scale was not passed get a warning") {
  const auto step = [](int number) { return record_of(number, {{"w", {4e6F}}}); };
  CHECK(brief(judge(built_in(), {step(0), step(1), step(2)})) == Lines{"2 huge-norm"});
}

}  // namespace
}  // namespace monitor::test
