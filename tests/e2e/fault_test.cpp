// The daemon and its workers die or stop at awkward moments.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <future>
#include <thread>

#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

using namespace std::chrono_literals;

enum class Fault : std::uint8_t { kill_daemon, kill_worker, kill_both, stop_daemon, stop_worker, stop_both };

#define ANY_FAULT()                                                                                          \
  GENERATE(Fault::kill_daemon, Fault::kill_worker, Fault::kill_both, Fault::stop_daemon, Fault::stop_worker, \
           Fault::stop_both)

// A stop outlasts the deadline, so that a worker wakes up with a step that is no longer its own.
void inflict(const Sandbox& sandbox, Fault fault) {
  std::vector<pid_t> victims;
  if (fault != Fault::kill_daemon && fault != Fault::stop_daemon) victims = sandbox.worker_pids();
  if (fault != Fault::kill_worker && fault != Fault::stop_worker) victims.push_back(sandbox.daemon_pid());
  std::erase(victims, 0);
  const bool stops = fault >= Fault::stop_daemon;
  for (const pid_t victim : victims) ::kill(victim, stops ? SIGSTOP : SIGKILL);
  if (!stops) return;
  std::this_thread::sleep_for(450ms);
  for (const pid_t victim : victims) ::kill(victim, SIGCONT);
}

bool daemon_scans_new_steps(const Rig& rig, const std::string& run) {
  const auto step_is_daemons = [&](std::uint64_t after) {
    const auto steps = rig.reader.steps(run, {.after = after});
    return !steps.empty() && steps.back().placement == "daemon";
  };
  std::optional<std::uint64_t> seen;
  return eventually([&] {
    try {
      if (!seen) seen = rig.reader.run(run).steps;
      return step_is_daemons(*seen + 20);
    } catch (const std::runtime_error&) {  // the daemon or the run is not there yet
      return false;
    }
  });
}

std::string last_line(const std::string& text) { return text.substr(text.rfind('\n', text.size() - 2) + 1); }

}  // namespace

TEMPLATE_TEST_CASE("every verdict and record is its own step's whatever befalls the daemon", "[large]", Cpu,
                   Gpu) {
  const auto rig = TestType::rig();
  const Fault fault = ANY_FAULT();
  CAPTURE(fault);
  // Large enough that most faults land in the middle of a scan. Each step has values of its own, and is
  // overwritten right after the call, so a late scan gives figures that belong to no step.
  const std::int64_t side = rig->device().type == MONITOR_CUDA ? 16384 : 1024;
  constexpr int kMostSteps = 60'000;
  const auto gradient = rig->array(side * side);
  const auto verdicts = rig->template array<Verdict>(kMostSteps);
  Run run("faults", kThroughDaemon);

  auto saboteur = std::async(std::launch::async, [&] {
    for (int round = 0; round < 2; ++round) {
      if (!daemon_scans_new_steps(*rig, "faults")) return false;
      inflict(rig->sandbox, fault);
    }
    return daemon_scans_new_steps(*rig, "faults");
  });
  int steps = 0;
  for (; steps < kMostSteps && saboteur.wait_for(0s) != std::future_status::ready; ++steps) {
    rig->fill(gradient.get(), side * side, static_cast<float>(steps + 1));
    run.step({{rig->tensor("g", gradient.get(), {side, side})}},
             {.stream = rig->stream(), .verdict = verdicts.get() + steps});
    rig->fill(gradient.get(), side * side, -0.5);
  }
  CHECK(saboteur.get());
  run.close();

  const auto seen = rig->read(verdicts.get(), steps);
  const auto rows = all_steps(rig->reader, "faults");
  REQUIRE(std::ssize(rows) == steps);
  for (int step = 0; step < steps; ++step) {
    const auto norm = static_cast<double>(side * (step + 1));
    REQUIRE((seen[step].step == step && seen[step].grad_norm == norm));
    REQUIRE((rows[step].step == step && rows[step].grad_norm == norm));
    // Around each change of placement is where a late result would show.
    const auto near =
        std::span(rows).subspan(std::max(step - 2, 0)).first(std::min(5, steps - std::max(step - 2, 0)));
    if (near.front().placement == near.back().placement || rows[step].detail != query::Detail::whole)
      continue;
    REQUIRE(rig->reader.tensors("faults", {.step = step}).tensors.at(0).figures.l2_norm == norm);
  }
  // A worker goes on scanning while only the daemon is stopped.
  if (fault != Fault::stop_daemon)
    CHECK(std::ranges::count(rows, "in_process", &query::StepRow::placement) > 0);
  CHECK(rig->reader.run("faults").state == query::RunState::finished);
}

TEMPLATE_TEST_CASE("real training ends with the same weights whatever befalls the daemon", "[large]", Cpu,
                   Gpu) {
  const auto rig = TestType::rig();
  const auto demo = [&](const char* pace_ms) {
    return std::vector<std::string>{
        "monitor-demo", "--no-jump", "--steps",  "600",
        "--pace-ms",    pace_ms,     "--device", rig->device().type == MONITOR_CUDA ? "cuda" : "cpu"};
  };
  ::setenv("MONITOR_DISABLE", "1", 1);
  const Outcome unwatched = run(demo("0"));
  ::unsetenv("MONITOR_DISABLE");
  REQUIRE_THAT(last_line(unwatched.out), Catch::Matchers::StartsWith("weights "));

  const Fault fault = GENERATE(Fault::kill_both, Fault::stop_both);
  CAPTURE(fault);
  Process trainer(demo("6"));
  REQUIRE(daemon_scans_new_steps(*rig, "demo"));
  inflict(rig->sandbox, fault);
  const Outcome watched = trainer.wait();

  CHECK(watched.status == 0);
  CHECK(last_line(watched.out) == last_line(unwatched.out));
  const auto rows = rig->reader.steps("demo");
  CHECK(rows.size() == 600);
  CHECK(rows.front().placement == "daemon");
  CHECK(std::ranges::count(rows, "in_process", &query::StepRow::placement) > 0);
}

TEMPLATE_TEST_CASE("a killed trainer's run is marked dead and its worker lets go", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  {
    const Process trainer({"monitor-demo", "--device", rig->device().type == MONITOR_CUDA ? "cuda" : "cpu"});
    REQUIRE(daemon_scans_new_steps(*rig, "demo"));
  }
  CHECK(eventually([&] { return rig->reader.run("demo").state == query::RunState::died; }));
  CHECK(rig->reader.run("demo").ending == query::Ending::vanished);
  CHECK_FALSE(rig->reader.tensors("demo").tensors.empty());
  CHECK(eventually([&] { return rig->sandbox.worker_pids().empty(); }));
}

}  // namespace monitor::test
