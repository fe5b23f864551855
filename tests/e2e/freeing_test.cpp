// Memory that the daemon has mapped comes back when the trainer frees it.
#include <catch2/generators/catch_generators.hpp>

#include "tests/e2e/rig.hpp"

namespace monitor::test {

using namespace std::chrono_literals;

TEMPLATE_TEST_CASE("a fresh buffer every step keeps the memory flat", "[large]", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const bool releases = GENERATE(true, false);
  constexpr std::int64_t kCount = 1 << 20;
  Run run("fresh", kThroughDaemon);
  std::size_t early = 0;
  std::size_t most = 0;
  for (int step = 0; step < 1000; ++step) {
    const auto gradient = rig->array(kCount);
    rig->fill(gradient.get(), kCount, static_cast<float>(step));
    run.step({{rig->tensor("g", gradient.get(), {kCount})}}, {.stream = rig->stream()});
    REQUIRE(run.wait_verdict().grad_norm == 1024.0 * step);
    if (releases) run.release(gradient.get());
    if (step == 10) early = rig->taken_bytes();
    if (step % 50 == 49) most = std::max(most, rig->taken_bytes());
  }
  run.close();

  CHECK(most <= early + 2 * kCount * sizeof(float));
  CHECK(std::ranges::count(rig->reader.steps("fresh"), "daemon", &query::StepRow::placement) > 900);
}

TEMPLATE_TEST_CASE("a released buffer's memory comes back when it is freed", "[large]", Cpu, Gpu) {
  const auto rig = TestType::rig();
  constexpr std::int64_t kCount = 1 << 24;
  auto gradient = rig->array(kCount);
  rig->fill(gradient.get(), kCount, 1);
  Run run("release", kThroughDaemon);
  run.step({{rig->tensor("g", gradient.get(), {kCount})}}, {.stream = rig->stream()});
  run.release(gradient.get() + 5);
  const std::size_t before = rig->taken_bytes();
  gradient.reset();
  CHECK(rig->taken_bytes() + kCount * sizeof(float) <= before);
  if (rig->device().type == MONITOR_HOST) CHECK(rig->taken_bytes() == 0);
  run.close();
  CHECK(rig->reader.steps("release").at(0).placement == "daemon");
}

TEMPLATE_TEST_CASE("a freed buffer's memory comes back with no release and no further step", "[large]", Cpu,
                   Gpu) {
  const auto rig = TestType::rig();
  constexpr std::int64_t kCount = 1 << 24;
  const auto kept = rig->array(16);
  rig->fill(kept.get(), 16, 1);
  Run run("free", kThroughDaemon);
  const auto norm_of = [&](const float* data, std::int64_t count) {
    run.step({{rig->tensor("g", data, {count})}}, {.stream = rig->stream()});
    return run.wait_verdict().grad_norm;
  };
  REQUIRE(norm_of(kept.get(), 16) == 4);
  const std::size_t before = rig->taken_bytes();
  auto gradient = rig->array(kCount);
  rig->fill(gradient.get(), kCount, 1);
  REQUIRE(norm_of(gradient.get(), kCount) == 4096);
  gradient.reset();

  // Well before the worker would leave an idle trainer.
  CHECK(eventually([&] { return rig->taken_bytes() < before + kCount; }, 5s));
  CHECK(norm_of(kept.get(), 16) == 4);
  run.close();
  for (const auto& step : rig->reader.steps("free")) CHECK(step.placement == "daemon");
}

}  // namespace monitor::test
