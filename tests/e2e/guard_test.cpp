// A trainer with a memory bug is a process of its own. A healthy one shares its daemon and its worker.
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>
#include <future>
#include <iostream>
#include <random>
#include <thread>

#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/layout.hpp"
#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

constexpr std::int64_t kSide = 64;

int number_in(const char* variable, int otherwise) {
  const std::string text = os::environment(variable);
  return text.empty() ? otherwise : std::stoi(text);
}

std::string contents_of(const std::filesystem::path& file) {
  std::ifstream stream(file);
  return {std::istreambuf_iterator(stream), {}};
}

// Of the one run that this process has open.
protocol::Shared& own_shared_memory() {
  const std::string maps = contents_of("/proc/self/maps");
  const std::size_t line = maps.rfind('\n', maps.find("libmonitor-run")) + 1;
  return *reinterpret_cast<protocol::Shared*>(std::stoull(maps.substr(line), nullptr, 16));
}

// A run on the parent's daemon, whose worker has scanned its two buffers.
struct Culprit {
  explicit Culprit(Rig& of) : rig(of) {
    rig.fill(first.get(), kSide * kSide, 1);
    rig.fill(second.get(), kSide * kSide, NAN);  // so that the search for damage runs too
    const auto is_workers = [&] {
      step(2);
      run.wait_verdict();
      return shared.slot(shared.journal.published).placement == 0;
    };
    REQUIRE(eventually(is_workers));
  }

  void step(std::size_t count) {
    const std::array tensors{rig.tensor("a", first.get(), {kSide, kSide}),
                             rig.tensor("b", second.get(), {kSide, kSide})};
    run.step(std::span(tensors).first(count), {.stream = rig.stream()});
  }

  Rig& rig;
  std::shared_ptr<float> first = rig.array(kSide * kSide);
  std::shared_ptr<float> second = rig.array(kSide * kSide);
  Run run{"culprit", {.placement = MONITOR_PLACEMENT_DAEMON, .close_timeout_ms = 200}};
  protocol::Shared& shared = own_shared_memory();
};

template <class Ring>
std::span<std::byte> near_head(Ring& ring) {
  constexpr std::size_t kReach = 1024;
  const std::size_t head =
      std::clamp<std::size_t>(ring.head % ring.data.size(), kReach, ring.data.size() - kReach);
  return std::span(ring.data).subspan(head - kReach, 2 * kReach);
}

// Most of the memory is never read, so this aims at what is in use.
void scribble(protocol::Shared& shared, std::size_t part, std::mt19937_64& random) {
  const auto all_of = [](auto& value) -> std::span<std::byte> {
    return std::as_writable_bytes(std::span(&value, 1));
  };
  const std::array parts{all_of(shared.hand_off.offered),
                         all_of(shared.hand_off.ready),
                         all_of(shared.hand_off.done),
                         all_of(shared.hand_off.answer),
                         all_of(shared.journal),
                         all_of(shared.slot(shared.journal.published)),
                         all_of(shared.offers[shared.hand_off.offered % protocol::kOffers]),
                         all_of(shared.farewell),
                         all_of(shared.worker_detail.head),
                         all_of(shared.plans.reserved),
                         near_head(shared.worker_detail),
                         near_head(shared.plans),
                         std::span(shared.schemas.data).first(256)};
  const std::span<std::byte> bytes = parts[part % parts.size()];
  const std::uint64_t word = random() % 4 == 0 ? 0 : random() >> random() % 64;
  std::memcpy(&bytes[random() % (bytes.size() / sizeof(word)) * sizeof(word)], &word, sizeof(word));
}

// Each run ruins one or two parts, from another thread, so also in the middle of the worker's scan.
void scribble_over_runs(Rig& rig, int runs) {
  std::mt19937_64 random(number_in("MONITOR_CAMPAIGN_SEED", 1));
  for (int number = 0; number < runs; ++number) {
    Culprit culprit(rig);
    const std::array<std::size_t, 2> parts{static_cast<std::size_t>(number),
                                           number % 2 == 0 ? random() : number};
    const std::jthread scribbler([&, seed = random()](const std::stop_token& stop) {
      for (std::mt19937_64 own(seed); !stop.stop_requested(); std::this_thread::sleep_for(50us)) {
        scribble(culprit.shared, parts[own() % 2], own);
      }
    });
    for (const auto end = std::chrono::steady_clock::now() + 40ms; std::chrono::steady_clock::now() < end;) {
      culprit.step(1 + random() % 2);  // a new plan and schema, half of the time
      std::this_thread::sleep_for(200us);
    }
  }
}

// The client checks its tensors, so the plan is changed behind its back. A release makes the worker read it
// again.
void misdescribe_tensors(Rig& rig) {
  const std::array<protocol::PlannedTensor, 4> wrong{
      {{.offset = std::int64_t{1} << 40, .layout = {1, {8}, {1}}},
       {.layout = {1, {std::int64_t{1} << 36}, {1}}},
       {.layout = {1, {2}, {-(std::int64_t{1} << 34)}}},
       {.layout = {1, {std::int64_t{1} << 40}, {0}}}}};
  for (const protocol::PlannedTensor& tensor : wrong) {
    Culprit culprit(rig);
    culprit.step(1);
    culprit.run.wait_verdict();
    protocol::Shared& shared = culprit.shared;
    const protocol::Span span = shared.offers[shared.hand_off.offered % protocol::kOffers];
    protocol::Plan plan = protocol::decode_plan({shared.plans.at(span.position), span.bytes});
    plan.tensors.at(0) = tensor;
    std::ranges::copy(encode(plan), shared.plans.at(span.position));
    culprit.run.release(culprit.second.get());
    culprit.step(1);
    CHECK(culprit.run.wait_verdict().grad_norm == kSide);
  }
}

}  // namespace

TEMPLATE_TEST_CASE("a trainer with a memory bug", "[.]", Cpu, Gpu) {
  const std::string history = os::environment("MONITOR_DIR");
  const auto rig = TestType::rig();
  ::setenv("MONITOR_DIR", history.c_str(), 1);
  misdescribe_tensors(*rig);
  scribble_over_runs(*rig, number_in("MONITOR_SCRIBBLED_RUNS", 13));
}

TEMPLATE_TEST_CASE("a trainer that ruins its shared memory affects no other run", "[guard]", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto gradient = rig->array(kSide * kSide);
  Run run("healthy", kThroughDaemon);
  std::int64_t steps = 0;
  const auto step = [&] {
    rig->fill(gradient.get(), kSide * kSide, static_cast<float>(++steps));
    run.step({{rig->tensor("g", gradient.get(), {kSide, kSide})}}, {.stream = rig->stream()});
    REQUIRE(run.wait_verdict().grad_norm == static_cast<double>(kSide * steps));
    return own_shared_memory().slot(steps).placement == 0;
  };
  REQUIRE(eventually(step));
  const pid_t daemon = rig->sandbox.daemon_pid();

  const bool is_gpu = rig->device().type == MONITOR_CUDA;
  Process culprit({"e2e_test", std::string("a trainer with a memory bug - ") + (is_gpu ? "Gpu" : "Cpu")});
  auto ended = std::async(std::launch::async, [&] { return culprit.wait(); });
  while (ended.wait_for(5ms) != std::future_status::ready) step();
  CHECK(eventually(step));
  run.close();

  const Outcome outcome = ended.get();
  const std::string log = contents_of(rig->sandbox.paths().log_file());
  INFO(outcome.out << outcome.err << log);
  CHECK(outcome.status == 0);
  CHECK_THAT(log, ContainsSubstring("reaches outside its allocation") && ContainsSubstring("broadcast"));
  CHECK_THAT(log, !ContainsSubstring("died of signal") && !ContainsSubstring("the scan failed"));
  CHECK(rig->sandbox.daemon_pid() == daemon);
  CHECK(rig->reader.runs().size() > 1);
  const auto rows = all_steps(rig->reader, "healthy");
  REQUIRE(std::ssize(rows) == steps);
  for (const query::StepRow& row : rows)
    REQUIRE(row.grad_norm == static_cast<double>(kSide * (row.step + 1)));
  CHECK(rig->reader.tensors("healthy").tensors.at(0).figures.mean == static_cast<double>(steps));
  std::cout << "healthy steps: " << steps << ", of which the worker scanned "
            << std::ranges::count(rows, "daemon", &query::StepRow::placement) << '\n';
}

}  // namespace monitor::test
