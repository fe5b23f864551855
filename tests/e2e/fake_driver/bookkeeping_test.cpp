// What only a fake driver can show: how often it is called, and what follows when it fails.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>

#include "daemon/worker/chunks.hpp"
#include "tests/e2e/chunks.hpp"
#include "tests/e2e/fake_driver/fake_driver.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// The permissions of each chunk that the worker has mapped.
std::vector<std::string> worker_mappings(const Rig& rig) {
  std::ifstream maps("/proc/" + std::to_string(rig.sandbox.worker_pids().at(0)) + "/maps");
  std::vector<std::string> found;
  for (std::string line; std::getline(maps, line);) {
    if (line.contains("libmonitor-buffer")) found.push_back(line.substr(line.find(' ') + 1, 4));
  }
  return found;
}

}  // namespace

TEST_CASE("tensors that move among known chunks cost one check of each and no export") {
  const auto rig = Cpu::rig();
  constexpr int kSlots = 40;
  Reservation memory(kSlots);
  memory.map_each(0, kSlots);
  const auto tensors_at = [&](int shift) {
    std::vector<Tensor> tensors;
    for (int place = 0; place < 300; ++place) {
      const float* boundary = memory.at(1 + (place + shift) % (kSlots - 1));
      tensors.push_back(rig->tensor(std::to_string(place), boundary - 4, {8}));
    }
    return tensors;
  };
  WaitingRun run(*rig);
  run.scan(tensors_at(0));
  fake_driver() = {};
  constexpr int kSteps = 40;
  for (int step = 0; step < kSteps; ++step) run.scan(tensors_at(step / 2));

  CHECK(fake_driver().checks == kSteps * kSlots);
  CHECK(fake_driver().finds == 0);
  CHECK(fake_driver().opens == 0);
  CHECK(worker_mappings(*rig) == std::vector<std::string>(kSlots, "r--s"));
  CHECK(run.reasons().empty());
}

TEST_CASE("chunks that no step names any more are unmapped") {
  const auto rig = Cpu::rig();
  Reservation memory(40);
  memory.map_each(0, 40);
  WaitingRun run(*rig);
  run.scan(memory.at(0), 40 * kChunkFloats);
  REQUIRE(worker_mappings(*rig).size() == 40);
  if (GENERATE(true, false)) {
    run->release(memory.at(7));
    CHECK(worker_mappings(*rig).empty());
  } else {
    for (int step = 0; step < 320; ++step) run.scan(memory.at(0), 1);
    CHECK(worker_mappings(*rig).size() == 1);
  }
  CHECK(run.reasons().empty());
}

TEST_CASE("a chunk that fails to export or to map has its steps scanned in process") {
  const auto rig = Cpu::rig();
  const bool in_worker = GENERATE(true, false);
  Reservation memory(2);
  memory.map_each(0, 2);
  rig->fill(memory.at(2) - 4, 4, 3);
  WaitingRun run(*rig);
  fake_driver() = {.fails_to_open = !in_worker, .opens_too_little = in_worker};
  for (int step = 0; step < 5; ++step) CHECK(run.scan(memory.at(0), 2 * kChunkFloats) == 36);
  fake_driver() = {};

  CHECK_THAT(run.reasons(), ContainsSubstring(in_worker ? "could not take" : "cannot be exported"));
  for (const auto& step : rig->reader.steps("chunks")) CHECK(step.placement == "in_process");
}

TEST_CASE("the worker finds a tensor only where chunks of one reservation cover it") {
  constexpr std::uint64_t kBytes = 1 << 16;
  const auto device = daemon::make_host_device();
  daemon::Chunks chunks(*device);
  const auto memory = protocol::MemoryFile::create("chunk", kBytes);
  memory.bytes()[4] = std::byte{7};
  const auto file = os::Descriptor::copy_of(memory.descriptor());
  // Chunks in slots 1, 2 and 4 of one reservation, and 5 of the next.
  const auto chunk = [&](std::uint64_t slot) {
    return protocol::Chunk{kBytes, 4 * kBytes, slot * kBytes, kBytes};
  };
  for (const int slot : {1, 2, 4}) chunks.map(slot, chunk(slot), file);
  chunks.map(5, {5 * kBytes, kBytes, 5 * kBytes, kBytes}, file);
  const auto locate = [&](std::uint64_t address, std::int64_t count, std::int64_t stride = 1) {
    return chunks.locate({.allocation = protocol::kInChunks,
                          .dtype = static_cast<std::uint16_t>(kernels::DType::float32),
                          .offset = static_cast<std::int64_t>(address),
                          .layout = {1, {count}, {stride}}});
  };

  CHECK(locate(kBytes, kBytes / 2)[kBytes + 4] == std::byte{7});
  CHECK(*locate(2 * kBytes + 4, 10, -1) == std::byte{7});
  CHECK_THROWS(locate(kBytes, kBytes / 2 + 1));
  CHECK_THROWS(locate(kBytes, 2, -1));
  CHECK_THROWS(locate(3 * kBytes + 4, 1));
  CHECK_THROWS(locate(2 * kBytes, 2, kBytes / 2));
  CHECK_THROWS(locate(5 * kBytes - 4, 2));
  CHECK_THROWS(locate(6 * kBytes, 1));
  CHECK_THROWS(locate(kBytes + 1, 1));
  CHECK_THROWS(locate(~std::uint64_t{3}, 2));

  CHECK_THROWS_WITH(chunks.map(6, chunk(2), file), ContainsSubstring("still mapped"));
  CHECK_THROWS_WITH(chunks.map(1, chunk(3), file), ContainsSubstring("still mapped"));
  CHECK_THROWS_WITH(chunks.map(6, chunk(7), file), ContainsSubstring("outside its reservation"));
  CHECK_THROWS_WITH(chunks.map(6, {kBytes, kBytes, 8 * kBytes, -7 * kBytes}, file),
                    ContainsSubstring("outside"));
  chunks.unmap(2);
  CHECK_THROWS(locate(2 * kBytes, 1));
}

}  // namespace monitor::test
