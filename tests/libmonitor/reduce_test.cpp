#include <barrier>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <monitor/monitor.hpp>
#include <thread>

#include "tests/support/sandbox.hpp"

namespace monitor::test {
namespace {

// Two ranks on threads of their own, with an all-reduce between them.
struct Pair {
  Pair() { ::setenv("MONITOR_DISABLE", "1", 1); }

  struct Rank {
    Pair* pair = nullptr;
    std::array<double, MONITOR_REDUCE_COUNT> offered{};
    Scaler scaler = monitor_scaler_for(MONITOR_POLICY_TORCH);
    Verdict verdict{};
  };

  static int all_reduce(void* context, double* values, std::size_t count, void* /*stream*/) {
    Rank& rank = *static_cast<Rank*>(context);
    std::copy_n(values, count, rank.offered.begin());
    rank.pair->meeting.arrive_and_wait();
    const auto& [first, second] = rank.pair->ranks;
    for (std::size_t i = 0; i < count; ++i) values[i] = first.offered[i] + second.offered[i];
    return 0;
  }

  void step(const std::array<std::vector<Tensor>, 2>& tensors) {
    const auto train = [&](int number) {
      Rank& rank = ranks[number];
      rank = {this};
      rank.scaler.scale = 1;
      Run run("pair", {.rank = number, .world_size = 2});
      run.step(tensors[number],
               {.scaler = &rank.scaler, .max_norm = 1, .reduce = all_reduce, .reduce_context = &rank});
      run.update_scaler();
      rank.verdict = run.wait_verdict();
    };
    const std::jthread other(train, 1);
    train(0);
  }

  Sandbox sandbox;
  std::barrier<> meeting{2};
  std::array<Rank, 2> ranks;
};

Tensor shard(const double* data, std::int64_t offset, std::int64_t length) {
  return {.name = "w",
          .data = data,
          .dtype = MONITOR_FLOAT64,
          .shape = {length},
          .global_shape = {64},
          .shard_offset = {offset}};
}

}  // namespace

TEST_CASE_METHOD(Pair, "ranks agree on the norm of their shards at any magnitude and count replicas once") {
  const double size = GENERATE(1.0, 0x1p-1000, 0x1p-351, 0x1p349, 0x1p1000);
  const std::vector<double> values(64, size);
  const std::int64_t split = GENERATE(0, 23);
  const Tensor whole{"b", values.data(), MONITOR_FLOAT64, {36}};
  step({{{shard(values.data(), 0, split), whole}, {shard(values.data(), split, 64 - split), whole}}});
  for (const Rank& rank : ranks) {
    CHECK(std::abs(rank.verdict.grad_norm / size - 10) < 1e-12);
    CHECK(rank.verdict.grad_factor == ranks[0].verdict.grad_factor);
    CHECK(rank.verdict.found_inf == 0);
  }
}

TEST_CASE_METHOD(Pair, "an infinity in one rank's replica makes both skip and back off") {
  const std::array<double, 2> values{1, INFINITY};
  step({{{{"b", &values[0], MONITOR_FLOAT64, {1}}}, {{"b", &values[1], MONITOR_FLOAT64, {1}}}}});
  for (const Rank& rank : ranks) {
    CHECK((rank.verdict.found_inf == 1 && rank.verdict.non_finite_count == 1));
    CHECK(rank.scaler.scale == 0.5);
  }
}

TEST_CASE_METHOD(Pair, "a failed reduce is an error that the run outlives") {
  const double value = 3;
  const std::vector<Tensor> tensors{{"b", &value, MONITOR_FLOAT64, {1}}};
  Run run("failing");
  try {
    run.step(tensors, {.reduce = [](void*, double*, std::size_t, void*) { return 7; }});
    FAIL("the step did not throw");
  } catch (const Error& error) {
    CHECK(error.result() == MONITOR_ERROR_REDUCE);
  }
  run.step(tensors);
  CHECK((run.wait_verdict().step == 1 && run.wait_verdict().grad_norm == 3));
}

}  // namespace monitor::test
