// Steps through the real library and a real daemon, read back as a reader would.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>
#include <utility>

#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

std::string name_of(monitor_placement placement) {
  return placement == MONITOR_PLACEMENT_DAEMON ? "daemon" : "in_process";
}

#define EITHER_PLACEMENT() GENERATE(MONITOR_PLACEMENT_DAEMON, MONITOR_PLACEMENT_IN_PROCESS)

}  // namespace

TEMPLATE_TEST_CASE("of two tensors in one allocation only the one with the NaN is named", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = EITHER_PLACEMENT();
  const auto flat = rig->array(1001 + 12);
  rig->fill(flat.get(), 1001 + 12, 1);
  rig->fill(flat.get() + 1001 + 6, 1, NAN);
  Run run("slices", {.placement = placement});
  run.step({{rig->tensor("first", flat.get(), {1001}), rig->tensor("second", flat.get() + 1001, {3, 4})}},
           {.stream = rig->stream()});
  const Verdict verdict = run.wait_verdict();
  run.close();

  CHECK(verdict.found_inf == 1);
  CHECK(verdict.non_finite_count == 1);
  CHECK(std::isnan(verdict.grad_norm));
  const auto step = rig->reader.steps("slices").at(0);
  CHECK(step.placement == name_of(placement));
  CHECK_FALSE(step.grad_norm.has_value());
  const auto tensors = rig->reader.tensors("slices").tensors;
  CHECK(tensors.at(0).nan_count == 0U);
  CHECK(tensors.at(1).nan_count == 1U);
  CHECK(tensors.at(1).figures.first_non_finite == 6U);
  CHECK(rig->reader.alerts("slices").at(0).tensor == "second");
}

TEMPLATE_TEST_CASE("damaged rows are found before the trainer may touch the tensor again", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = EITHER_PLACEMENT();
  constexpr std::int64_t kRows = 700;
  constexpr std::int64_t kColumns = 300;
  const auto weight = rig->array(kRows * kColumns);
  Run run("rows", {.placement = placement});
  for (int step = 0; step < 60; ++step) {
    rig->fill(weight.get(), kRows * kColumns, 1);
    if (step == 20) rig->fill(weight.get() + 123 * kColumns, kColumns, 1000);
    if (step == 50) rig->fill(weight.get() + 600 * kColumns + 7, 2, NAN);
    run.step({{rig->tensor("w", weight.get(), {kRows, kColumns})}}, {.stream = rig->stream()});
    rig->fill(weight.get(), kRows * kColumns, 0);
  }
  run.close();

  for (const auto& row : rig->reader.steps("rows")) CHECK(row.placement == name_of(placement));
  const model::DamagedSlice loudest = rig->reader.explain("rows", 20).damage.at(0).axes.at(0).worst.at(0);
  CHECK((loudest.index == 123 && std::abs(loudest.share - 1e6 / (1e6 + 699)) < 1e-9));
  const model::Damage damage = rig->reader.explain("rows", 50).damage.at(0);
  CHECK(damage.axes.at(0).worst == std::vector<model::DamagedSlice>{{600, 1}});
  CHECK(damage.axes.at(1).worst == std::vector<model::DamagedSlice>{{7, 0.5}, {8, 0.5}});
}

TEMPLATE_TEST_CASE("a step in which 300 tensors are NaN meets the daemon's deadline", "[large]", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const std::int64_t side = rig->device().type == MONITOR_HOST ? 128 : 2048;
  const auto flat = rig->array(300 * side * side);
  std::vector<Tensor> tensors;
  tensors.reserve(300);
  for (int place = 0; place < 300; ++place) {
    tensors.push_back(rig->tensor(std::to_string(place), flat.get() + place * side * side, {side, side}));
  }
  Run run("all", kThroughDaemon);
  rig->fill(flat.get(), 300 * side * side, NAN);
  run.step(tensors, {.stream = rig->stream()});
  // With one finite element each, the search has the most to do.
  for (int place = 0; place < 300; ++place) rig->fill(flat.get() + place * side * side, 1, 1);
  run.step(tensors, {.stream = rig->stream()});
  run.close();

  for (const auto& row : rig->reader.steps("all")) CHECK(row.placement == "daemon");
  CHECK(rig->reader.explain("all").departures.size() == 300);
}

TEMPLATE_TEST_CASE("the figures are those of the tensors as they stood at the call", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = EITHER_PLACEMENT();
  constexpr std::int64_t kCount = 1 << 22;
  const auto gradient = rig->array(kCount);
  Run run("order", {.placement = placement});
  for (int step = 0; step < 6; ++step) {
    // The last is longer than the deadline, which must not start before the stream gets here.
    rig->delay(step == 5 ? 400ms : 10ms);
    rig->fill(gradient.get(), kCount, static_cast<float>(step + 1));
    run.step({{rig->tensor("g", gradient.get(), {kCount})}}, {.stream = rig->stream()});
    rig->fill(gradient.get(), kCount, 0);
  }
  run.close();

  const auto steps = rig->reader.steps("order");
  REQUIRE(steps.size() == 6);
  for (const auto& row : steps) {
    CHECK(row.grad_norm == 2048.0 * static_cast<double>(row.step + 1));
    CHECK(row.placement == name_of(placement));
  }
}

TEMPLATE_TEST_CASE("a gradient of 0.5 under a scale of 65536 is reported as 0.5", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = EITHER_PLACEMENT();
  const auto values = rig->array(3);
  rig->fill(values.get(), 1, 0.5F * 65536);
  rig->fill(values.get() + 1, 1, 65536);
  rig->fill(values.get() + 2, 1, 2.25);
  Run run("scaled", {.placement = placement});
  run.step({{rig->tensor("g", values.get(), {})}}, {.stream = rig->stream(),
                                                    .loss = Value::at(values.get() + 2),
                                                    .loss_scale = Value::at(values.get() + 1)});
  CHECK(run.wait_verdict().grad_norm == 0.5);
  run.close();

  const auto step = rig->reader.steps("scaled").at(0);
  CHECK(step.grad_norm == 0.5);
  CHECK(step.loss == 2.25);
  CHECK(step.loss_scale == 65536.0);
  const auto tensor = rig->reader.tensors("scaled").tensors.at(0);
  CHECK(tensor.figures.max == 0.5);
  CHECK(tensor.histogram.value().edges == std::vector{0.5, 0.5625});
}

TEMPLATE_TEST_CASE("both placements give the same bits", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  std::vector<float> values(3'000'000);
  std::mt19937 random(7);
  for (float& value : values) value = std::normal_distribution<float>(0.01F, 1)(random);
  const auto flat = rig->array(values.size());
  rig->copy(flat.get(), values.data(), values.size() * sizeof(float));
  std::vector<Tensor> tensors{rig->tensor("long", flat.get() + 1, {2'999'000}),
                              rig->tensor("transposed", flat.get(), {300, 700}),
                              {"upper halves",
                               reinterpret_cast<const std::uint16_t*>(flat.get()) + 1,
                               MONITOR_BFLOAT16,
                               {5000},
                               rig->device(),
                               {2}}};
  tensors[1].strides = {1, 300};

  std::vector<std::vector<query::TensorRow>> results;
  for (const auto placement : {MONITOR_PLACEMENT_DAEMON, MONITOR_PLACEMENT_IN_PROCESS}) {
    Run run("bits", {.placement = placement});
    run.step(tensors, {.stream = rig->stream()});
    run.close();
    CHECK(rig->reader.steps("bits").at(0).placement == name_of(placement));
    results.push_back(rig->reader.tensors("bits").tensors);
  }
  for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const auto& daemon = results[0].at(tensor);
    const auto& local = results[1].at(tensor);
    CHECK(daemon.figures.std.value() > 0.9);
    CHECK(daemon.figures == local.figures);
    CHECK(daemon.histogram.value().counts == local.histogram.value().counts);
  }
}

TEMPLATE_TEST_CASE("by default the daemon takes over once it can", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto gradient = rig->array(16);
  rig->fill(gradient.get(), 16, 1);
  Run run("auto");
  const bool took_over = eventually([&] {
    run.step({{rig->tensor("g", gradient.get(), {16})}}, {.stream = rig->stream()});
    return rig->reader.status().runs.at(0).placement == "daemon";
  });
  run.close();
  CHECK(took_over);
  if (rig->device().type == MONITOR_CUDA) {
    CHECK_THAT(rig->reader.steps("auto").at(0).placement_reason, ContainsSubstring("settled"));
  }
  CHECK(eventually([&] { return rig->sandbox.worker_pids().empty(); }));
}

TEMPLATE_TEST_CASE("the worker leaves an idle trainer and returns with its steps", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto gradient = rig->array(16);
  rig->fill(gradient.get(), 16, 1);
  Run run("idle", kThroughDaemon);
  const auto daemon_scans_a_step = [&] {
    run.step({{rig->tensor("g", gradient.get(), {16})}}, {.stream = rig->stream()});
    REQUIRE(run.wait_verdict().grad_norm == 4);
    REQUIRE(
        eventually([&] { return std::cmp_greater(rig->reader.run("idle").steps, run.wait_verdict().step); }));
    return rig->reader.steps("idle").back().placement == "daemon";
  };
  REQUIRE(daemon_scans_a_step());
  CHECK(eventually([&] { return rig->sandbox.worker_pids().empty(); }, 30s));
  CHECK(eventually(daemon_scans_a_step));
}

TEMPLATE_TEST_CASE("memory that cannot be exported is scanned in process", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto gradient = std::static_pointer_cast<float>(rig->allocate_private(16 * sizeof(float)));
  rig->fill(gradient.get(), 16, 2);
  Run run("private", kThroughDaemon);
  run.step({{rig->tensor("g", gradient.get(), {16})}}, {.stream = rig->stream()});
  run.close();

  const auto step = rig->reader.steps("private").at(0);
  CHECK(step.grad_norm == 8.0);
  CHECK(step.placement == "in_process");
  CHECK_THAT(step.placement_reason, ContainsSubstring("exported"));
}

TEMPLATE_TEST_CASE("the scaler follows the verdicts on its device and each decision is logged", "", Cpu,
                   Gpu) {
  const auto rig = TestType::rig();
  const auto placement = EITHER_PLACEMENT();
  const auto gradient = rig->array(6);
  const auto verdicts = rig->template array<Verdict>(5);
  const auto scaler = rig->template array<Scaler>(1);
  Scaler start = monitor_scaler_default();
  start.scale = 8;
  start.growth_interval = 2;
  rig->copy(scaler.get(), &start, sizeof(start));

  Run run("scaler", {.placement = placement});
  for (int step = 0; step < 5; ++step) {
    rig->fill(gradient.get(), 6, 0);
    rig->fill(gradient.get() + 5, 1, step == 2 ? INFINITY : 16);
    run.step({{rig->tensor("w", gradient.get(), {2, 3})}},
             {.stream = rig->stream(), .scaler = scaler.get(), .verdict = verdicts.get() + step});
    run.update_scaler();
  }
  run.close();

  const auto seen = rig->read(verdicts.get(), 5);
  CHECK((seen[1].step == 1 && seen[1].loss_scale == 8 && seen[1].grad_norm == 2 && seen[1].found_inf == 0));
  CHECK((seen[2].loss_scale == 16 && seen[2].found_inf == 1));
  CHECK(rig->read(scaler.get(), 1)[0].scale == 16);
  const auto log = rig->reader.scale("scaler");
  REQUIRE(log.size() == 3);
  CHECK((log[0].step == 1 && log[0].decision == query::Decision::grow));
  CHECK((log[1].step == 2 && log[1].scale_before == 16 && log[1].scale_after == 8));
  CHECK_THAT(log[1].reason, ContainsSubstring("w") && ContainsSubstring("1, 2"));
  CHECK(rig->reader.steps("scaler").at(2).skipped == true);
}

TEMPLATE_TEST_CASE("missing gradients are absent and other kinds stay out of the verdict", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto weights = rig->array(4);
  rig->fill(weights.get(), 4, 3);
  std::vector tensors{rig->tensor("missing", nullptr, {4}), rig->tensor("weight", weights.get(), {4})};
  tensors[1].kind = MONITOR_WEIGHT;
  tensors[1].global_shape = {16};
  tensors[1].shard_offset = {8};
  Run run("kinds", kThroughDaemon);
  run.step(tensors, {.stream = rig->stream(), .step = 700, .loss_scale = 4.0, .scalars = {{"lr", 0.125}}});
  CHECK(std::isnan(run.wait_verdict().grad_norm));
  run.step({}, {.stream = rig->stream()});
  CHECK(run.wait_verdict().step == 701);
  run.close();

  const auto steps = rig->reader.steps("kinds");
  REQUIRE(steps.size() == 2);
  CHECK_FALSE(steps[0].grad_norm.has_value());
  CHECK((steps[0].scalars.at(0).name == "lr" && steps[0].scalars.at(0).value == 0.125));
  const auto rows = rig->reader.tensors("kinds", {.step = 700}).tensors;
  CHECK(rows.at(0).absent);
  CHECK(rows.at(1).figures.l2_norm == 6.0);
  CHECK(rows.at(1).shard_offset == std::vector<std::int64_t>{8});
}

TEMPLATE_TEST_CASE("a tensor that reaches outside its allocation is refused and the run goes on", "", Cpu,
                   Gpu) {
  const auto rig = TestType::rig();
  const auto gradient = rig->array(1024);
  rig->fill(gradient.get(), 1024, 1);
  Run run("bounds", kThroughDaemon);
  CHECK_THROWS_WITH(run.step({{rig->tensor("g", gradient.get(), {1 << 24})}}),
                    ContainsSubstring("'g': it reaches outside"));
  run.step({{rig->tensor("g", gradient.get(), {1024})}}, {.stream = rig->stream()});
  CHECK(run.wait_verdict().grad_norm == 32);
  run.close();
  CHECK(rig->reader.run("bounds").steps == 1);
}

TEMPLATE_TEST_CASE("two runs share a worker and hundreds of allocations", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  std::vector<std::shared_ptr<float>> buffers;
  std::vector<Tensor> tensors;
  for (int place = 0; place < 400; ++place) {
    rig->fill(buffers.emplace_back(rig->array(4)).get(), 4, 1);
    tensors.push_back(rig->tensor(std::to_string(place), buffers.back().get(), {4}));
  }
  Run all("all", kThroughDaemon);
  Run some("some", kThroughDaemon);
  for (int step = 0; step < 3; ++step) {
    all.step(tensors, {.stream = rig->stream()});
    some.step(std::span(tensors).first(100), {.stream = rig->stream()});
  }
  CHECK(all.wait_verdict().grad_norm == 40);
  CHECK(some.wait_verdict().grad_norm == 20);
  CHECK(rig->sandbox.worker_pids().size() == 1);
  all.close();
  some.close();
  CHECK(rig->reader.steps("all").back().placement == "daemon");
  CHECK(rig->reader.steps("some").back().placement == "daemon");
}

}  // namespace monitor::test
