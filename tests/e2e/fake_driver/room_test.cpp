// A card that fills up, with the real client, daemon and worker.
#include <thread>

#include "tests/e2e/chunks.hpp"
#include "tests/e2e/fake_driver/fake_driver.hpp"

namespace monitor::test {
namespace {

using namespace std::chrono_literals;

struct Card {
  Card() { set_free_gib(70); }
  ~Card() { set_free_gib(0); }
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;

  void step(Run& run) const { run.step({{rig->tensor("g", gradient.get(), {4})}}); }

  bool steps_until_scanned_by_daemon(Run& run) const {
    const std::uint64_t before = rig->reader.run("run").steps;
    return eventually([&] {
      step(run);
      const auto rows = rig->reader.steps("run", {.after = before});
      return !rows.empty() && rows.back().placement == "daemon";
    });
  }

  [[nodiscard]] bool worker_leaves() const {
    const auto before_it_is_idle = std::chrono::steady_clock::now() + 9s;
    return eventually([&] { return rig->sandbox.worker_pids().empty(); }) &&
           std::chrono::steady_clock::now() < before_it_is_idle;
  }

  const std::unique_ptr<Rig> rig = Cpu::rig();
  const std::shared_ptr<float> gradient = rig->array(4);
};

}  // namespace

TEST_CASE_METHOD(Card, "a card that fills between steps sends the worker away for good") {
  Run run("run");
  REQUIRE(steps_until_scanned_by_daemon(run));
  set_free_gib(9);
  CHECK(worker_leaves());
  set_free_gib(70);
  for (int turn = 0; turn < 20; ++turn, std::this_thread::sleep_for(10ms)) step(run);
  run.close();
  CHECK(rig->sandbox.worker_pids().empty());
  CHECK(all_steps(rig->reader, "run").back().placement_reason ==
        model::reason_for(model::Placement::no_room));
}

TEST_CASE_METHOD(Card, "a daemon that was asked for leaves only a full card, and returns") {
  set_free_gib(2);
  Run run("run", kThroughDaemon);
  REQUIRE(steps_until_scanned_by_daemon(run));
  set_free_gib(0.1);
  CHECK(worker_leaves());
  set_free_gib(2);
  CHECK(steps_until_scanned_by_daemon(run));
}

TEST_CASE_METHOD(Card, "steps that find no memory for their scan are a gap, and the watching goes on") {
  Run run("run", {.watch_only = 1});
  fake_driver().is_out_of_memory = true;
  int steps = 0;
  for (; steps < 5; ++steps) step(run);
  fake_driver().is_out_of_memory = false;
  CHECK(eventually([&] {
    step(run);
    ++steps;
    return rig->reader.run("run").steps > 0;
  }));
  run.close();
  const auto rows = all_steps(rig->reader, "run");
  REQUIRE_FALSE(rows.empty());
  CHECK((rows.front().step >= 5 && std::cmp_equal(rows.front().gap_before, rows.front().step)));
  CHECK(rows.back().step == steps - 1);
}

}  // namespace monitor::test
