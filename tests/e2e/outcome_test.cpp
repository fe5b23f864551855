// What a trainer is told to do with a step, what is stored of that, and how a run's end is stored.
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinULP;
using query::Decision;
using query::Ending;

// Its gradient is four equal elements, so the norm is twice their value.
struct SmallTrainer {
  explicit SmallTrainer(std::unique_ptr<Rig> chosen) : rig(std::move(chosen)) {}

  Verdict step(float value, Step step) {
    rig->fill(gradient.get(), 4, value);
    step.stream = rig->stream();
    step.verdict = verdict.get();
    run.step({{rig->tensor("w", gradient.get(), {4})}}, step);
    if (step.scaler != nullptr) run.update_scaler();
    return rig->read(verdict.get(), 1)[0];
  }

  Scaler* upload(const Scaler& start) {
    rig->copy(scaler.get(), &start, sizeof(start));
    return scaler.get();
  }

  std::unique_ptr<Rig> rig;
  std::shared_ptr<float> gradient = rig->array(4);
  std::shared_ptr<Verdict> verdict = rig->array<Verdict>(1);
  std::shared_ptr<Scaler> scaler = rig->array<Scaler>(1);
  Run run{"run"};
};

}  // namespace

TEMPLATE_TEST_CASE("one number of the verdict both unscales and clips", "", Cpu, Gpu) {
  SmallTrainer trainer(TestType::rig());
  const Verdict clipped = trainer.step(4 * 1024, {.loss_scale = 1024.0, .max_norm = 2});
  CHECK(clipped.grad_norm == 8);
  CHECK_THAT(clipped.grad_scale, WithinULP(1024 * 8.000001F / 2, 1));
  CHECK_THAT(clipped.grad_factor, WithinULP(2 / 8.000001F / 1024, 1));
  CHECK(trainer.run.wait_verdict().grad_scale == clipped.grad_scale);

  for (const double max_norm : {0.0, 9.0, HUGE_VAL}) {
    const Verdict whole = trainer.step(4 * 3, {.loss_scale = 3.0, .max_norm = max_norm});
    CHECK((whole.grad_scale == 3 && whole.grad_factor == 1 / 3.0F));
  }
  const Verdict overflow = trainer.step(INFINITY, {.loss_scale = 4.0, .max_norm = 2});
  CHECK((overflow.found_inf == 1 && overflow.grad_scale == 4 && overflow.grad_factor == 0.25));
  CHECK(std::isfinite(trainer.step(0, {.loss_scale = 1e-44}).grad_factor));
  CHECK_THROWS_WITH(trainer.step(1, {.max_norm = -1}), ContainsSubstring("max_norm is -1"));
  CHECK_THROWS_WITH(trainer.step(1, {.max_norm = NAN}), ContainsSubstring("max_norm is nan"));
}

TEMPLATE_TEST_CASE("a spike is skipped and leaves the scale alone", "", Cpu, Gpu) {
  SmallTrainer trainer(TestType::rig());
  Scaler start = monitor_scaler_default();
  start.scale = 8;
  start.growth_interval = 21;
  start.spike_factor = 5;
  const Step step{.scaler = trainer.upload(start)};
  for (int number = 0; number < 20; ++number) REQUIRE(trainer.step(8, step).found_inf == 0);
  const Verdict spike = trainer.step(48, step);
  CHECK((spike.found_inf == 1 && spike.non_finite_count == 0 && spike.grad_norm == 12));
  CHECK(trainer.run.wait_verdict().found_inf == 1);
  CHECK(trainer.step(8, step).found_inf == 0);
  trainer.run.close();

  const auto steps = trainer.rig->reader.steps("run");
  CHECK((steps.at(20).skipped == true && steps[20].spiked && steps.at(21).skipped == false &&
         !steps[21].spiked));
  const auto log = trainer.rig->reader.scale("run");
  REQUIRE(log.size() == 2);
  CHECK((log[0].step == 20 && log[0].decision == Decision::hold && log[0].scale_after == 8));
  CHECK(log[0].reason == "skipped for a spike of the norm to 12");
  CHECK((log[1].step == 21 && log[1].reason.starts_with("21 clean steps in a row")));
}

TEMPLATE_TEST_CASE("hysteresis and giving up are logged as holds", "", Cpu, Gpu) {
  SmallTrainer trainer(TestType::rig());
  Scaler start = monitor_scaler_for(MONITOR_POLICY_DEEPSPEED);
  start.scale = 2;
  const Step step{.scaler = trainer.upload(start)};
  for (int number = 0; number < 3; ++number) trainer.step(NAN, step);
  trainer.run.close();

  CHECK(trainer.rig->read(trainer.scaler.get(), 1)[0].gave_up == 1);
  const auto log = trainer.rig->reader.scale("run");
  REQUIRE(log.size() == 3);
  CHECK((log[0].decision == Decision::hold && log[1].decision == Decision::backoff &&
         log[2].decision == Decision::hold));
  CHECK_THAT(log[0].reason, !ContainsSubstring("given up"));
  CHECK_THAT(log[2].reason, ContainsSubstring("given up"));
}

TEMPLATE_TEST_CASE("a trainer with its own scaler can tell of its loss and its skips", "", Cpu, Gpu) {
  SmallTrainer trainer(TestType::rig());
  trainer.step(1, {.loss = 24.0,
                   .loss_scale = 8.0,
                   .loss_is_scaled = true,
                   .loss_inferred = true,
                   .skips_overflow = true});
  trainer.step(NAN, {.loss = 24.0, .loss_scale = 8.0, .skips_overflow = true});
  trainer.step(NAN, {.loss_scale = 4.0, .loss_inferred = true});
  trainer.run.close();

  const auto steps = trainer.rig->reader.steps("run");
  REQUIRE(steps.size() == 3);
  CHECK((steps[0].loss == 3 && steps[0].loss_inferred && steps[0].skipped == false));
  CHECK((steps[1].loss == 24 && !steps[1].loss_inferred && steps[1].skipped == true));
  CHECK((!steps[2].loss_inferred && !steps[2].skipped.has_value()));
}

TEST_CASE("a run records how it ended") {
  const auto rig = Cpu::rig();
  ::setenv("SLURM_JOB_ID", "4711", 1);
  Run run("run");
  ::unsetenv("SLURM_JOB_ID");
  CHECK(rig->reader.run("run").slurm_job == "4711");
  CHECK_FALSE(rig->reader.run("run").ending.has_value());

  SECTION("finished") {
    CHECK_THROWS_WITH(run.set_ending(static_cast<monitor_ending>(3)), ContainsSubstring("3 is not"));
    run.close();
    const query::RunRow row = rig->reader.run("run");
    CHECK((row.state == query::RunState::finished && row.ending == Ending::finished && !row.error));
  }
  SECTION("interrupted") {
    run.set_ending(MONITOR_ENDING_INTERRUPTED);
    run.close();
    const query::RunRow row = rig->reader.run("run");
    CHECK((row.state == query::RunState::died && row.ending == Ending::interrupted));
  }
  SECTION("with the end of a long traceback, which a terminal does not obey") {
    run.set_ending(MONITOR_ENDING_EXCEPTION, std::string(100'000, 'x') + "\nValueError: \x1b[2J");
    run.close();
    CHECK(rig->reader.run("run").error.value_or("").size() == MONITOR_MAX_ERROR_BYTES);
    CHECK_THAT(test::run({"monitorctl", "show", "run"}).out, ContainsSubstring(" ValueError: \\x1b[2J\n"));
    CHECK_THAT(test::run({"monitorctl", "runs"}).out,
               ContainsSubstring("4711") && ContainsSubstring("exception"));
  }
  SECTION("destroyed by an exception") {
    CHECK_THROWS(Run("thrown").wait_verdict());
    const query::RunRow row = rig->reader.run("thrown");
    CHECK((row.ending == Ending::exception && !row.slurm_job));
  }
}

}  // namespace monitor::test
