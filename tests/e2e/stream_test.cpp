// What only a GPU has: streams, graphs, and memory that runs short.
#include <atomic>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <csignal>

#include "kernels/cuda/memory.hpp"
#include "tests/e2e/rig.hpp"

namespace monitor::test {

namespace cuda = kernels::cuda;
using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("steps are queued without waiting for the stream - Gpu") {
  const auto rig = Gpu::rig();
  const auto flat = rig->array(64);
  rig->fill(flat.get(), 64, 1);
  Run run("ahead", kThroughDaemon);
  run.step({{rig->tensor("g", flat.get(), {4})}}, {.stream = rig->stream()});

  // If a call waited for the stream, this would give up before it is opened.
  static std::atomic<bool> opened;
  static std::atomic<bool> held_to_the_end;
  const auto hold = [](void*) { held_to_the_end = eventually([] { return opened.load(); }, 10s); };
  cuda::check(cudaLaunchHostFunc(static_cast<cudaStream_t>(rig->stream()), hold, nullptr), "hold the stream");
  for (int step = 1; step <= 40; ++step) {  // each with a new plan
    run.step({{rig->tensor("g", flat.get() + step, {4})}}, {.stream = rig->stream()});
  }
  opened = true;
  run.close();

  CHECK(held_to_the_end);
  CHECK(std::ranges::count(rig->reader.steps("ahead"), "daemon", &query::StepRow::placement) == 41);
}

TEST_CASE("one miss releases all the queued steps - Gpu") {
  const auto rig = Gpu::rig();
  const auto gradient = rig->array(4);
  Run run("queued", kThroughDaemon);
  const auto step = [&](int value) {
    rig->fill(gradient.get(), 4, static_cast<float>(value));
    run.step({{rig->tensor("g", gradient.get(), {4})}}, {.stream = rig->stream()});
  };
  step(0);
  run.wait_verdict();
  const pid_t worker = rig->sandbox.worker_pids().at(0);
  halt(worker);
  for (int value = 1; value <= 50; ++value) step(value);
  CHECK(run.wait_verdict().grad_norm == 100);
  ::kill(worker, SIGCONT);
  run.close();

  const auto rows = rig->reader.steps("queued");
  REQUIRE(rows.size() == 51);
  for (const auto& row : std::span(rows).subspan(1)) {
    CHECK(row.grad_norm == 2.0 * static_cast<double>(row.step));
    CHECK_THAT(row.placement_reason, ContainsSubstring("late"));
  }
}

TEST_CASE("closing outlasts its timeout while the queued steps keep finishing - Gpu") {
  const auto rig = Gpu::rig();
  const auto gradient = rig->array(4);
  rig->fill(gradient.get(), 4, 1);
  Run run("backlog", {.close_timeout_ms = 1000});
  for (int step = 0; step < 10; ++step) {
    rig->delay(250ms);
    run.step({{rig->tensor("g", gradient.get(), {4})}}, {.stream = rig->stream()});
  }
  run.close();
  CHECK(rig->reader.run("backlog").steps == 10);
}

TEST_CASE("steps on different streams keep their order - Gpu") {
  const auto rig = Gpu::rig();
  const auto flat = rig->array(2);
  const std::array<float, 2> values{3, 5};
  rig->copy(flat.get(), values.data(), sizeof(values));
  Run run("streams", kThroughDaemon);
  run.step({{rig->tensor("g", flat.get(), {1})}}, {.stream = rig->stream()});
  rig->delay(100ms);
  run.step({{rig->tensor("g", flat.get(), {1})}}, {.stream = rig->stream()});
  run.step({{rig->tensor("g", flat.get() + 1, {1})}}, {.stream = nullptr});
  run.close();

  const auto rows = rig->reader.steps("streams");
  CHECK((rows.at(1).grad_norm == 3.0 && rows.at(2).grad_norm == 5.0));
}

TEST_CASE("a captured step makes a record on each replay - Gpu") {
  const auto rig = Gpu::rig();
  auto* stream = static_cast<cudaStream_t>(rig->stream());
  const auto gradient = rig->array(9);
  Run run("graph", kThroughDaemon);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin the capture");
  run.step({{rig->tensor("g", gradient.get(), {4})}}, {.stream = stream});
  cuda::check(cudaStreamEndCapture(stream, &graph), "end the capture");
  cuda::check(cudaGraphInstantiate(&replay, graph), "instantiate");
  for (const float value : {1.0F, NAN, 3.0F}) {
    rig->fill(gradient.get(), 9, value);
    cuda::check(cudaGraphLaunch(replay, stream), "replay");
    if (value == 1) run.step({{rig->tensor("g", gradient.get(), {9})}}, {.stream = stream});
  }
  CHECK(run.wait_verdict().grad_norm == 6);
  run.close();
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);

  const auto rows = rig->reader.steps("graph");
  REQUIRE(rows.size() == 4);
  CHECK((rows[0].grad_norm == 2.0 && rows[1].grad_norm == 3.0 && rows[2].non_finite_count == 4 &&
         rows[3].step == 3));
  CHECK_THAT(rows[3].placement_reason, ContainsSubstring("graph"));
}

TEST_CASE("a captured step keeps its limits and finds damaged rows on each replay - Gpu") {
  const auto rig = Gpu::rig();
  auto* stream = static_cast<cudaStream_t>(rig->stream());
  const auto gradient = rig->array(64 * 32);
  Run run("graph");
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin the capture");
  run.step({{rig->tensor("g", gradient.get(), {64, 32})}}, {.stream = stream});
  cuda::check(cudaStreamEndCapture(stream, &graph), "end the capture");
  cuda::check(cudaGraphInstantiate(&replay, graph), "instantiate");
  for (int step = 0; step < 60; ++step) {
    rig->fill(gradient.get(), 64 * 32, 1);
    if (step == 20 || step == 50) rig->fill(gradient.get() + step * 32, 32, step == 20 ? 1000 : NAN);
    cuda::check(cudaGraphLaunch(replay, stream), "replay");
    // Another shape in the same place, which the next replay must not go by.
    if (step == 49) run.step({{rig->tensor("g", gradient.get(), {32, 64})}}, {.stream = stream});
  }
  run.wait_verdict();
  run.close();
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);

  CHECK(rig->reader.explain("graph", 20).damage.at(0).axes.at(0).worst.at(0).index == 20);
  CHECK(rig->reader.explain("graph", 51).damage.at(0).axes.at(0).worst ==
        std::vector<model::DamagedSlice>{{50, 1}});
}

TEST_CASE("a host address in a GPU step is refused before it can fault - Gpu") {
  const auto rig = Gpu::rig();
  const auto gradient = rig->array(4);
  rig->fill(gradient.get(), 4, 1);
  const std::array<float, 4> on_host{};
  Verdict verdict{};
  Run run("addresses", kThroughDaemon);
  const std::array good{rig->tensor("g", gradient.get(), {4})};
  CHECK_THROWS_WITH(run.step({{rig->tensor("g", on_host.data(), {4})}}),
                    ContainsSubstring("not on its device"));
  CHECK_THROWS_WITH(run.step(good, {.verdict = &verdict}), ContainsSubstring("the verdict"));
  CHECK_THROWS_WITH(run.step(good, {.loss = Value::at(on_host.data())}), ContainsSubstring("the loss"));
  run.step(good, {.stream = rig->stream()});
  CHECK(run.wait_verdict().grad_norm == 2);
}

TEST_CASE("a daemon that was asked for gives way when the card fills up, and returns - Gpu", "[large]") {
  const auto rig = Gpu::rig();
  const auto gradient = rig->array(4);
  rig->fill(gradient.get(), 4, 1);
  Run run("room", kThroughDaemon);
  const auto reason_becomes = [&](const std::string& wanted) {
    return eventually([&] {
      run.step({{rig->tensor("g", gradient.get(), {4})}}, {.stream = rig->stream()});
      return rig->reader.status().runs.at(0).reason.value_or("").contains(wanted);
    });
  };
  REQUIRE(reason_becomes("the daemon maps"));
  {
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    cuda::check(cudaMemGetInfo(&free_bytes, &total_bytes), "query the memory");
    const auto ballast = rig->allocate(free_bytes - (std::size_t{100} << 20));
    CHECK(reason_becomes("too little free memory"));
    CHECK(eventually([&] { return rig->sandbox.worker_pids().empty(); }));
  }
  CHECK(reason_becomes("the daemon maps"));
}

}  // namespace monitor::test
