// What the built-in rules say of healthy and of faulty runs.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "tests/daemon/judging.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

// A scaler that halves at each 'x', and doubles at each '+'.
Steps scaled(const std::string& marks, double scale, double floor = 0) {
  Steps steps;
  for (const char mark : marks) {
    steps.push_back(
        record_of(std::ssize(steps), {{"w", {mark == 'x' ? kNan : static_cast<float>(scale)}}}, scale));
    if (mark != '.') scale = std::max<double>(floor, static_cast<float>(mark == 'x' ? scale / 2 : scale * 2));
  }
  return steps;
}

TEST_CASE("a scaler's search for its limit raises nothing, at the start, after growth or after a reset") {
  CHECK(judge(built_in(), scaled(times(16, "x") + times(40, "..+x"), 0x1p32)).empty());
  Steps steps = scaled(times(30, "."), 256);
  for (model::StepRecord& record : scaled(times(8, "x") + "...", 65536)) {
    record.sequence = steps.size() + 1;
    steps.push_back(record);
  }
  CHECK(judge(built_in(), steps).empty());
}

TEST_CASE("overflow on every step is a collapse long before the scale is 0, also at a scaler's floor") {
  CHECK(brief(judge(built_in(), scaled("." + times(200, "x"), 65536, GENERATE(0, 1)))) ==
        Lines{"5 repeated-skips", "17 non-finite-gradients", "17 scale-collapse", "35 persistent-overflow"});
}

TEST_CASE("a scale that sinks slowly is a warning, and growth on every step is a runaway") {
  CHECK(brief(judge(built_in(), scaled(times(500, ".") + times(12, "x...."), 0x1p20))) ==
        Lines{"546 scale-falling"});
  CHECK(brief(judge(built_in(), scaled(times(100, "+"), 65536))) ==
        Lines{"8 scale-runaway-growth", "21 scale-runaway"});
}

TEST_CASE("ten non-finite steps that no loss scale explains are critical at once") {
  const auto scale = GENERATE(std::optional<double>(), std::optional(1.0));
  const auto alerts = judge(built_in(), pattern(".xxxxxxxxxx", scale));
  REQUIRE(brief(alerts) == Lines{"1 non-finite-gradients", "5 repeated-skips"});
  CHECK(alerts[0].severity == model::Severity::critical);
  CHECK(alerts[0].tensor == "w");
  CHECK_THAT(alerts[0].message, ContainsSubstring("1 non-finite element in w, the first at [0]"));
}

TEST_CASE("overflows at a fixed scale are a warning once they are frequent") {
  CHECK(judge(built_in(), pattern(times(10, "........x"), 1024)).empty());
  CHECK(brief(judge(built_in(), pattern(times(20, ".x"), 1024))) == Lines{"34 frequent-skips"});
  CHECK(brief(judge(built_in("profile: bfloat16"), pattern(".x", 1024))) ==
        Lines{"0 needless-loss-scale.", "1 non-finite-gradients"});
}

TEST_CASE("underflow is judged only where the gradients were float16") {
  const auto tiny = [](std::optional<double> scale) {
    Steps steps;
    for (int i = 0; i < 40; ++i) steps.push_back(record_of(i, {{"w", {1e-6F, -1e-5F, 1, 0, 0}}}, scale));
    return steps;
  };
  CHECK(brief(judge(built_in(), tiny(8))) == Lines{"29 float16-underflow"});
  CHECK(judge(built_in(), tiny(1)).empty());
  CHECK(brief(judge(built_in("profile: float16"), tiny(std::nullopt))) == Lines{"29 float16-underflow"});
}

TEST_CASE("LoRA's first zeros, idle experts and tables of rare rows raise no warning") {
  const auto [name, marks] = GENERATE(table<std::string, std::string>({
      {"lora_A.weight", times(300, "0") + times(50, ".")},
      {"mlp.experts.3.weight", times(100, ".") + times(200, "0") + "." + times(200, "-")},
      {"rare.weight", times(20, "." + times(12, "0")) + times(35, "0") + "."},
      {"second_head.weight", times(20, "." + times(12, "-")) + times(35, "-") + "."},
  }));
  CHECK(brief(judge(built_in(), beside_healthy(name, marks))).empty());
}

TEST_CASE("a tensor that stops learning gets the one alert that says how") {
  const auto [marks, expected] = GENERATE(table<std::string, Lines>({
      {times(50, ".") + times(300, "0") + times(20, "."), {"79 dead-tensors", "369 dead-tensors."}},
      {times(50, "0") + times(50, ".") + times(40, "0"), {"129 dead-tensors"}},
      {times(50, ".") + times(300, "-"), {"79 missing-gradients"}},
      {times(50, ".") + times(300, "v"), {"79 vanishing-gradients"}},
      {times(300, "v"), {"199 starved-weights"}},
      {times(500, "0"), {"499 idle-tensors."}},
  }));
  CHECK(brief(judge(built_in(), beside_healthy("fc.weight", marks))) == expected);
}

TEST_CASE("a gradient that the trainer leaves out of its steps is missing too") {
  Steps steps = beside_healthy("fc.weight", times(20, "."));
  for (int i = 20; i < 60; ++i) steps.push_back(record_of(i, {{"head", {1}}}));
  CHECK_THAT(judge(built_in(), steps).at(0).message,
             StartsWith("the gradient of fc.weight is missing for 30 steps"));
}

TEST_CASE("unfreezing a model is no spike") {
  Steps steps = pattern(times(50, "."));
  for (int i = 50; i < 100; ++i) steps.push_back(record_of(i, {{"w", {1}}, {"backbone", {100}}}));
  CHECK(judge(built_in(), steps).empty());
}

TEST_CASE("a loss that creeps up too slowly to be a spike is a warning, then critical") {
  std::vector<double> losses(2000);
  for (int i = 0; i < 2000; ++i) losses[i] = i < 500 ? 2 + 3 * std::exp(-i / 50.0) : 2 + (i - 500) / 400.0;
  const auto alerts = judge(built_in(), with_losses(losses));
  REQUIRE(alerts.size() == 2);
  CHECK(alerts[0].rule == "loss-regression");
  CHECK(std::abs(losses[alerts[0].step] - 3) < 0.1);
  CHECK(alerts[1].severity == model::Severity::critical);
}

TEST_CASE("a loss that has converged may jitter, but not come back") {
  std::vector<double> losses(700);
  for (int i = 0; i < 700; ++i) losses[i] = i / 20 == 25 ? 1e-3 : 1e-5 + std::exp(-i / 10.0);
  losses[650] = 0.1;
  CHECK(brief(judge(built_in(), with_losses(losses))) == Lines{"650 loss-spike"});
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

TEST_CASE("an update ratio out of range is a warning, but not in the first steps") {
  std::vector<double> ratios(100, 1e-3);
  ratios[1] = ratios[60] = 0.5;
  ratios[97] = ratios[98] = ratios[99] = 0;
  CHECK(brief(judge(built_in(), with_scalar("update_ratio", ratios))) ==
        Lines{"60 update-ratio-high", "99 weights-stuck"});
}

}  // namespace
}  // namespace monitor::test
