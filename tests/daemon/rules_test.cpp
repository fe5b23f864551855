// Episodes, baselines and silences, under rules written for each case.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "tests/daemon/judging.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
const std::string kHigh = "metric: grad_norm, above: 10";

TEST_CASE("a baseline finds the centre and the spread of noise, whatever else is mixed in") {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  model::Baseline positive(1000);
  model::Baseline around_zero(1000);
  for (int i = 0; i < 5000; ++i) {
    const double noise = normal(random);
    const double wild = std::array<double, 5>{kNan, kInf, -kInf, 0, 1e30}.at(i / 100 % 5);
    positive.add(i % 100 == 99 ? wild : 3e-5 * std::exp(0.2 * noise));
    around_zero.add(i % 100 == 99 ? wild : 2 * noise);
  }
  CHECK(std::abs(positive.usual() / 3e-5 - 1) < 0.03);
  CHECK(std::abs(positive.deviations(3e-5 * std::exp(0.2 * 6)) - 6) < 0.6);
  CHECK(std::abs(around_zero.sigma() - 2) < 0.2);
  CHECK(std::isnan(around_zero.ratio(1)));
}

TEST_CASE("an episode gives one alert, and a later episode another") {
  CHECK(brief(judge(only(kHigh), pattern("..^^^^.^......^^"))) == Lines{"2 r", "14 r"});
}

TEST_CASE("for_steps needs steps in a row, and a step without the figure does not break the row") {
  CHECK(judge(only(kHigh + ", for_steps: 3"), pattern("^^.^^.^^")).empty());
  CHECK(brief(judge(only(kHigh + ", for_steps: 3"), pattern(".^x^x^"))) == Lines{"5 r"});
}

TEST_CASE("warm-up, cooldown, recovery and patience each count their steps") {
  const auto [keys, marks, expected] = GENERATE(table<std::string, std::string, Lines>({
      {"warmup_steps: 3", "^^^^", {"3 r"}},
      {"after_healthy_steps: 2", "^^.^.^", {"5 r"}},
      {"cooldown_steps: 4, recover_steps: 1", "^.^.^.^.^", {"0 r", "4 r", "8 r"}},
      {"cooldown_steps: 4, recover_steps: 1", "^.^^^^", {"0 r", "4 r"}},
      {"recover_steps: 2, report_recovery: true", "^.^....", {"0 r", "4 r."}},
      {"for_steps: 3, patience: 2", ".^^.^^^.^^^^^^", {"13 r"}},
  }));
  CHECK(brief(judge(only(kHigh + ", " + keys), pattern(marks))) == expected);
}

TEST_CASE("a flapping condition does not flood, and alerts again after a long calm") {
  const std::size_t period = GENERATE(2, 7, 50, 300);
  const std::string marks = times(5000 / period, "^" + std::string(period - 1, '.')) + times(500, ".") + "^";
  const auto alerts = judge(only(kHigh), pattern(marks));
  CHECK(alerts.size() <= 11);
  CHECK(alerts.back().step == std::ssize(marks) - 1);
}

TEST_CASE("a relative rule judges by a baseline that overflows and zeros do not poison") {
  const auto alerts = judge(only(kHigh + ", relative: true"), pattern(times(20, ".x0") + "^"));
  REQUIRE(brief(alerts) == Lines{"60 r"});
  CHECK_THAT(alerts[0].message, StartsWith("the gradient norm is 100, 100 times its usual 1"));
}

TEST_CASE("a new level becomes the usual one, unless the rule holds its baseline") {
  const Steps steps = pattern(times(100, ".") + times(400, "^"));
  const std::string keys = kHigh + ", relative: true, report_recovery: true";
  CHECK(judge(only(keys), steps).size() == 2);
  CHECK(brief(judge(only(keys + ", hold: true"), steps)) == Lines{"100 r"});
}

TEST_CASE("deviations alone watch a figure of either sign, in both directions") {
  std::vector<double> losses(100);
  for (int i = 0; i < 100; ++i) losses[i] = i == 50 ? 30 : i == 90 ? -30 : i % 3 - 1;
  CHECK(brief(judge(only("metric: loss, relative: true, deviations: 6"), with_losses(losses))) ==
        Lines{"50 r", "90 r"});
}

TEST_CASE("one event on 300 tensors is one alert that names the worst match, also while it spreads") {
  std::vector<Values> tensors{{"head", {1e9F}}, {"blocks.absent", {}}, {"blocks.late", {1}}};
  for (int i = 0; i < 300; ++i) tensors.push_back({formatted("blocks.{}", i), {i == 123 ? 900.F : 50.F}});
  Steps steps{record_of(0, tensors)};
  tensors[2].values = {20};
  for (int i = 1; i < 20; ++i) steps.push_back(record_of(i, tensors));
  const auto alerts = judge(only("tensors: blocks.*, metric: l2_norm, above: 10"), steps);
  REQUIRE(alerts.size() == 1);
  CHECK(alerts[0].tensor == "blocks.123");
  CHECK(alerts[0].value == 900);
  CHECK_THAT(alerts[0].message,
             StartsWith("l2_norm of blocks.123 is 900, above 10 (the worst of 300 tensors; also blocks.0,"));
  CHECK(judge(only("tensors: blocks.*, metric: l2_norm, below: 60"), steps).at(0).tensor == "blocks.late");
}

TEST_CASE("each tensor has its own row of breaches and its own episode, wherever it stands in the step") {
  Steps steps;
  for (int i = 0; i < 40; ++i) {
    std::vector<Values> tensors{{"a", {i % 2 == 1 || i > 3 ? 9.F : 1.F}},
                                {"b", {i == 0 || i == 2 || i > 28 ? 9.F : 1.F}}};
    if (i % 2 == 1) std::ranges::reverse(tensors);
    steps.push_back(record_of(i, tensors));
  }
  const auto alerts = judge(only("tensors: '*', metric: max, above: 5, for_steps: 2"), steps);
  REQUIRE(brief(alerts) == Lines{"4 r", "30 r"});
  CHECK(alerts[1].tensor == "b");
}

TEST_CASE("rules see gradients unscaled, other tensors as stored, and shares of their elements") {
  const Steps steps{
      record_of(0, {{"g[0]", {32768, 0, 0, 1e-6F}}, {"w", {3}, {}, model::TensorKind::weight}}, 65536)};
  const auto [keys, message] = GENERATE(table<std::string, std::string>({
      {"tensors: '*', metric: abs_max, above: 1", "abs_max of w is 3, above 1"},
      {"tensors: '*', kind: gradient, metric: abs_max, above: 0", "abs_max of g[0] is 0.5, above 0"},
      {"tensors: ['g[0]', w], except: x, metric: zero_share, above: 0.4",
       "zero_share of g[0] is 0.5, above 0.4"},
      {"tensors: '*', except: w, metric: underflow_share, above: -1",
       "underflow_share of g[0] is 0.5, above -1"},
      {"metric: zero_share, above: 0.4", "the share of zeros in the gradients is 0.5, above 0.4"},
  }));
  const auto alerts = judge(only(keys), steps);
  REQUIRE(alerts.size() == 1);
  CHECK(alerts[0].message == message);
}

TEST_CASE("a rule can watch one of the trainer's scalars, and one that never comes is reported") {
  CHECK(brief(judge(only("metric: scalar.lr, above: 0.1"), with_scalar("lr", {0, 0.5}))) == Lines{"1 r"});
  CHECK_THAT(judge(only("metric: scalar.rate, above: 0.1"), with_scalar("lr", {0, 0.5})).at(0).message,
             ContainsSubstring("no scalar 'rate'"));
}

TEST_CASE("each pattern that matches no tensor is reported once") {
  const auto alerts = judge(only("tensors: [w, blocks.*], metric: max, above: 5"), pattern(times(30, ".")));
  REQUIRE(brief(alerts) == Lines{"9 config"});
  CHECK_THAT(alerts[0].message,
             ContainsSubstring("'blocks.*' matches no tensor; this run's names are like 'w'"));
}

TEST_CASE_METHOD(History, "restarts of the daemon change no alert") {
  const Steps steps =
      beside_healthy("fc.weight", times(60, ".") + times(60, "0") + times(40, ".") + times(40, "v"));
  const std::size_t steps_between = GENERATE(25, 45);
  std::unique_ptr<daemon::RunSink> sink;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (i % steps_between == 0) {
      sink.reset();
      restart();
      sink = open();
    }
    sink->append(steps[i]);
    if (i % 40 == 39) later += std::chrono::seconds(20);  // so the state is saved, between two restarts
    if (i % 5 == 4) sink->commit();
  }
  CHECK(brief(read().alerts(0)) == Lines{"89 dead-tensors", "139 dead-tensors."});
  CHECK_FALSE(read().rule_state().empty());
}

TEST_CASE("a judge goes on from its saved state, and refuses a damaged one") {
  const Rules rules = only("tensors: w, metric: max, relative: true, above: 10, for_steps: 2");
  const Steps steps = pattern(times(20, ".") + "^^");
  daemon::Judge first(rules);
  model::StepSummary last;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) first.step(steps[i], last = summarize(steps[i], last));
  const std::string state = first.save();
  daemon::Judge second(rules);
  CHECK_FALSE(second.restore(state.substr(0, state.size() - 1)));
  REQUIRE(second.restore(state));
  CHECK(brief(second.step(steps.back(), summarize(steps.back(), last))) == Lines{"21 r"});
}

// Its process is this one, which uses next to no CPU in the hours that the moved clock reports.
class PausingTrainer : public History {
 public:
  void start(const std::string& command) {
    model::RunInfo run = run_info();
    run.command = command;
    sink_ = open("", run);
  }

  void train(int steps, int seconds_each) {
    for (int i = 0; i < steps; ++i) {
      pause(seconds_each);
      model::StepRecord record = record_of(next_step_++, {{"w", {1}}});
      record.time_ns = later.count();
      sink_->append(record);
    }
    sink_->commit();
  }

  void pause(int seconds) {
    for (int left = seconds; left > 0; left -= 10) {
      later += std::chrono::seconds(std::min(left, 10));
      sink_->commit();
    }
  }

 private:
  std::unique_ptr<daemon::RunSink> sink_;
  int next_step_ = 0;
};

TEST_CASE_METHOD(PausingTrainer, "a stall is judged by the run's own pauses, and not by its compilation") {
  start("python train.py");
  train(2, 400);
  train(10, 1);
  train(1, 100);  // an evaluation
  train(1, 250);  // and a longer one
  pause(700);
  CHECK(read().alerts(0).empty());
  pause(100);
  CHECK(brief(read().alerts(0)) == Lines{"13 stalled-trainer"});
  train(1, 1100);
  CHECK(brief(read().alerts(0)) ==
        Lines{"13 stalled-trainer", "13 hung-trainer", "14 stalled-trainer.", "14 hung-trainer."});
}

TEST_CASE_METHOD(PausingTrainer, "a notebook or a prompt is never stalled") {
  start(GENERATE("/env/bin/python -m ipykernel_launcher -f kernel.json", "python3.12 -q",
                 "python -i train.py"));
  train(10, 1);
  pause(200);
  CHECK(read().alerts(0).empty());
}

TEST_CASE_METHOD(PausingTrainer, "a machine that slept has not stalled") {
  start("./trainer");
  train(10, 1);
  later += std::chrono::hours(8);
  pause(30);
  CHECK(read().alerts(0).empty());
}

}  // namespace
}  // namespace monitor::test
