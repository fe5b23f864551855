// Tensors in chunks of virtual memory, which the trainer maps and unmaps without a word to the library.
// RIG is Gpu with CUDA's driver, and Cpu with the fake one.
#include "tests/e2e/chunks.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <random>
#include <thread>

namespace monitor::test {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

std::ptrdiff_t open_descriptors(pid_t process) {
  return std::distance(std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fd"), {});
}

}  // namespace

TEMPLATE_TEST_CASE("the daemon scans tensors that span chunks of several sizes and reservations", "", RIG) {
  const auto rig = TestType::rig();
  Reservation large(64);
  large.map(3);
  large.map(4, 3);
  large.map(7);
  Reservation small(1);
  small.map(0);
  const auto whole = rig->array(8);
  rig->fill(large.at(3), 5 * kChunkFloats, 0);
  rig->fill(large.at(4) - 3, 5, 1);
  rig->fill(large.at(7) - 1, 2, 3);
  rig->fill(small.at(0), kChunkFloats, 0);
  rig->fill(small.at(1) - 1, 1, 5);
  rig->fill(whole.get(), 8, 2);
  std::vector tensors{rig->tensor("all", large.at(3), {5 * kChunkFloats}),
                      rig->tensor("backwards", large.at(7), {3 * kChunkFloats + 2}),
                      rig->tensor("whole", whole.get(), {8}), rig->tensor("last", small.at(1) - 7, {7})};
  tensors[1].strides = {-1};

  WaitingRun run(*rig);
  CHECK(run.scan({tensors[1]}) == 21);
  CHECK(run.scan(tensors) == 23 + 21 + 32 + 25);
  std::this_thread::sleep_for(200ms);  // no sweep may take living memory for freed
  CHECK(run.scan(tensors) == 23 + 21 + 32 + 25);
  CHECK(run.reasons().empty());
  CHECK(rig->reader.tensors("chunks").tensors.at(0).figures.argmax == 4U * kChunkFloats - 1);
}

TEMPLATE_TEST_CASE("a chunk that is remapped at the same address is never read stale", "", RIG) {
  const auto rig = TestType::rig();
  Reservation memory(4);
  memory.map_each(0, 4);
  rig->fill(memory.at(0), 4 * kChunkFloats, 0);
  WaitingRun run(*rig);
  for (int step = 0; step < 24; ++step) {
    // The two inner slots are now one chunk and now two; the tensor's description never changes.
    memory.unmap(1);
    if (step % 4 < 2) memory.unmap(2);
    if ((step + 1) % 4 < 2) {
      memory.map_each(1, 3);
    } else {
      memory.map(1, 2);
    }
    rig->fill(memory.at(1), 2 * kChunkFloats, 0);
    rig->fill(memory.at(2) - 1, 2, static_cast<float>(step + 1));
    REQUIRE(run.scan(memory.at(0), 4 * kChunkFloats) == 2 * (step + 1) * (step + 1));
  }
  CHECK(run.reasons().empty());
}

TEMPLATE_TEST_CASE("tensors that move among chunks which come and go have their own figures", "", RIG) {
  const auto rig = TestType::rig();
  constexpr std::size_t kSlots = 12;
  constexpr std::int64_t kSide = 8;  // elements on each side of a boundary between chunks
  std::optional<Reservation> memory;
  std::mt19937 random(5);
  WaitingRun run(*rig);
  for (int step = 0; step < 200; ++step) {
    if (step % 70 == 0) memory.emplace(kSlots + step / 70).map_each(0, kSlots);
    if (const std::size_t slot = random() % (2 * kSlots); slot < kSlots) {
      memory->unmap(slot);
      memory->map(slot);
    }
    std::vector<Tensor> tensors;
    double squares = 0;
    for (std::size_t slot = 1 + random() % 6; slot < kSlots; slot += 1 + random() % 6) {
      const auto value = static_cast<float>(random() % 20);
      rig->fill(memory->at(slot) - kSide, 2 * kSide, value);
      tensors.push_back(rig->tensor(std::to_string(tensors.size()), memory->at(slot) - kSide, {2 * kSide}));
      squares += 2 * kSide * value * value;
    }
    CAPTURE(step);
    REQUIRE(run.scan(tensors) == squares);
  }
  CHECK(run.reasons().empty());
}

TEMPLATE_TEST_CASE("unmapped chunks give their memory back with no further step", "[large]", RIG) {
  const auto rig = TestType::rig();
  constexpr std::size_t kSlots = 33;
  Reservation memory(kSlots);
  memory.map(0);
  rig->fill(memory.at(0), 16, 1);
  WaitingRun run(*rig);
  REQUIRE(run.scan(memory.at(0), 16) == 16);
  const std::size_t before = rig->taken_bytes();

  memory.map_each(1, kSlots);
  rig->fill(memory.at(1), (kSlots - 1) * kChunkFloats, 0);
  REQUIRE(run.scan(memory.at(1), (kSlots - 1) * kChunkFloats) == 0);
  REQUIRE(rig->taken_bytes() >= before + (kSlots - 1) * kChunkBytes);
  for (std::size_t slot = 1; slot < kSlots; ++slot) memory.unmap(slot);
  // Well before the worker would leave an idle trainer.
  CHECK(eventually([&] { return rig->taken_bytes() <= before + 4 * kChunkBytes; }, 5s));
  CHECK(run.scan(memory.at(0), 16) == 16);
  CHECK(run.reasons().empty());
}

TEMPLATE_TEST_CASE("more chunks than a process may have descriptors leave none open", "[large]", RIG) {
  const auto rig = TestType::rig();
  constexpr std::size_t kSlots = 1100;
  Reservation memory(kSlots);
  memory.map_each(0, kSlots);
  for (std::size_t slot = 0; slot < kSlots; ++slot) rig->fill(memory.at(slot), 1, 1);
  Tensor firsts = rig->tensor("g", memory.at(0), {kSlots});
  firsts.strides = {kChunkFloats};
  WaitingRun run(*rig);
  REQUIRE(run.scan(memory.at(0), 1) == 1);
  const pid_t worker = rig->sandbox.worker_pids().at(0);
  const auto ours = open_descriptors(::getpid());
  const auto workers = open_descriptors(worker);

  CHECK(run.scan({firsts}) == kSlots);
  CHECK(open_descriptors(::getpid()) < ours + 8);
  CHECK(open_descriptors(worker) < workers + 8);
  CHECK(run.reasons().empty());
}

TEMPLATE_TEST_CASE("a new worker is sent the chunks again", "", RIG) {
  const auto rig = TestType::rig();
  Reservation memory(2);
  memory.map_each(0, 2);
  rig->fill(memory.at(1) - 2, 4, 3);
  WaitingRun run(*rig);
  REQUIRE(run.scan(memory.at(1) - 2, 4) == 36);
  const pid_t first = rig->sandbox.worker_pids().at(0);
  ::kill(first, SIGKILL);
  CHECK(eventually([&] {
    REQUIRE(run.scan(memory.at(1) - 2, 4) == 36);
    const auto steps = all_steps(rig->reader, "chunks");
    return steps.size() > 1 && steps.back().placement == "daemon";
  }));
}

TEMPLATE_TEST_CASE("one chunk without a descriptor has its step scanned in process", "", RIG) {
  const auto rig = TestType::rig();
  Reservation memory(2);
  memory.map(0);
  memory.map(1, 1, false);
  rig->fill(memory.at(1) - 2, 4, 3);
  WaitingRun run(*rig);
  CHECK(run.scan(memory.at(1) - 2, 4) == 36);
  CHECK(run.scan(memory.at(1), 2) == 18);
  CHECK(eventually([&] { return rig->reader.run("chunks").steps == 2; }));
  CHECK_THAT(::monitor::test::run({"monitorctl", "status"}).out, ContainsSubstring("cannot be exported"));
  CHECK(rig->sandbox.worker_pids().empty());
  CHECK(run.scan(memory.at(1) - 2, 2) == 18);
  CHECK(run.reasons() == "the tensors' memory cannot be exported;");
  CHECK(rig->reader.steps("chunks").back().placement == "daemon");
}

TEMPLATE_TEST_CASE("a tensor that reaches a hole between chunks is refused and the run goes on", "", RIG) {
  const auto rig = TestType::rig();
  Reservation memory(3);
  memory.map_each(0, 3);
  rig->fill(memory.at(0), 3 * kChunkFloats, 0);
  rig->fill(memory.at(0), 4, 1);
  WaitingRun run(*rig);
  REQUIRE(run.scan(memory.at(0), 3 * kChunkFloats) == 4);
  memory.unmap(1);
  CHECK_THROWS_WITH(run.scan(memory.at(0), 3 * kChunkFloats), ContainsSubstring("'g': it reaches outside"));
  CHECK(run.scan(memory.at(0), kChunkFloats) == 4);
  CHECK(run.reasons().empty());
}

}  // namespace monitor::test
