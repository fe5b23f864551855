#include <barrier>
#include <catch2/catch_test_macros.hpp>
#include <random>
#include <thread>

#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/error.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::protocol {
namespace {

using model::Placement;

const model::Schema kSchema{
    {{"a \"b\"\n\xFF", kernels::DType::bfloat16, model::TensorKind::weight, false, {2, 3}, {8, 3}, {4, 0}},
     {"scalar", kernels::DType::float32, model::TensorKind::gradient, true}},
    {"lr"}};

const Plan kPlan{{{7, {{Handle::Kind::cuda_ipc, {std::byte{1}, std::byte{2}}}}}},
                 {{0, 1, 1, 1, 64, {2, {4, 5}, {-5, 1}}}, {99, 0, 0, 0, 0, {1, {0}, {1}}}}};

// Whatever the bytes, a decoder returns or throws Error. Returns how often it threw.
template <typename Decode>
int refusals_of_damage(const std::vector<std::byte>& clean, Decode decode) {
  std::mt19937 random(11);
  int refusals = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::byte> damaged = clean;
    for (int flip = 0; flip < 3; ++flip)
      damaged[random() % damaged.size()] = static_cast<std::byte>(random());
    try {
      decode(damaged);
    } catch (const Error&) {
      ++refusals;
    }
  }
  return refusals;
}

}  // namespace

TEST_CASE("schemas and plans survive encoding") {
  CHECK(decode_schema(encode(kSchema)) == kSchema);
  CHECK(decode_plan(encode(kPlan)) == kPlan);
}

TEST_CASE("every truncation of a description is refused") {
  const auto schema = encode(kSchema);
  const auto plan = encode(kPlan);
  for (std::size_t bytes = 0; bytes < schema.size(); ++bytes) {
    CHECK_THROWS_AS(decode_schema(std::span(schema).first(bytes)), Error);
  }
  for (std::size_t bytes = 0; bytes < plan.size(); ++bytes) {
    CHECK_THROWS_AS(decode_plan(std::span(plan).first(bytes)), Error);
  }
}

TEST_CASE("damaged descriptions and outputs are refused or read but never crash") {
  CHECK(refusals_of_damage(encode(kSchema), decode_schema) > 0);
  CHECK(refusals_of_damage(encode(kPlan), decode_plan) > 0);
  const std::vector<std::byte> output(kernels::bins_offset(2) + 64);
  const model::Schema empty{{{.shape = {0}}, {.shape = {0}}}};
  CHECK(refusals_of_damage(output, [&](std::span<std::byte> bytes) { decode_detail(bytes, empty); }) > 0);
}

TEST_CASE("a shard's damage is given in the whole tensor's indices, and nonsense is refused") {
  const model::Schema schema{
      {{.name = "w", .shape = {9, 4}, .global_shape = {90, 4}, .shard_offset = {45, 0}}}};
  struct {
    kernels::ScanHeader header{.used_bytes = sizeof(header)};
    kernels::TensorDamage damage{.axis_count = 1, .non_finite_count = 4, .axes = {{{.shift = 1}}}};
  } output;
  output.damage.axes[0].slices.add(1, 1);
  output.damage.axes[0].slices.add(4, 3);
  const auto bytes = std::as_bytes(std::span(&output, 1));
  const model::DamagedAxis rows{
      .length = 9, .width = 2, .affected = 2, .first = 47, .last = 53, .worst = {{53, 0.75}, {47, 0.25}}};
  CHECK(decode_damage(bytes, schema) == std::vector{model::Damage{"w", {9, 4}, 4, {rows}}});
  CHECK(refusals_of_damage({bytes.begin(), bytes.end()},
                           [&](std::span<std::byte> copy) { decode_damage(copy, schema); }) > 0);
}

TEST_CASE("a tensor fits only when its lowest and highest elements do") {
  PlannedTensor tensor = kPlan.tensors[0];  // float16; reaches 30 bytes back and 10 ahead
  CHECK(fits(tensor, 74));
  CHECK_FALSE(fits(tensor, 73));
  tensor.offset = 28;
  CHECK_FALSE(fits(tensor, 1000));
  tensor.offset = 31;
  CHECK_FALSE(fits(tensor, 1000));
}

TEST_CASE("a ring says when it has overwritten a span") {
  const SharedMemory memory;
  std::vector<std::byte> copy;
  std::array<Span, 4> spans;
  for (int turn = 0; turn < 4; ++turn) {
    spans[turn] = write(memory->plans, std::vector(10 * kMiB, static_cast<std::byte>(turn)));
  }
  CHECK_FALSE(memory.read(memory->plans, spans[0], copy));
  for (int turn = 1; turn < 4; ++turn) {
    REQUIRE(memory.read(memory->plans, spans[turn], copy));
    CHECK(std::cmp_equal(std::ranges::count(copy, static_cast<std::byte>(turn)), 10 * kMiB));
  }
  CHECK_FALSE(memory.read(memory->plans, {spans[3].position, 100 * kMiB}, copy));
}

TEST_CASE("a step that was taken back cannot be won and done never falls") {
  HandOff hand_off{};
  CHECK(hand_off.try_to_win(1));
  hand_off.revoke_up_to(1, Placement::daemon_late);
  CHECK(hand_off.worker_won(1));
  hand_off.revoke_up_to(5, Placement::daemon_late);
  CHECK_FALSE(hand_off.try_to_win(2));
  CHECK_FALSE(hand_off.try_to_win(5));
  CHECK(hand_off.done == 10);
  CHECK(hand_off.try_to_win(6));
}

TEST_CASE("when worker and watchdog race the device sees the winner") {
  constexpr std::uint64_t kRaces = 20'000;
  HandOff hand_off{};
  std::barrier together(2);
  const std::jthread watchdog([&] {
    for (std::uint64_t ticket = 1; ticket <= kRaces; ++ticket) {
      together.arrive_and_wait();
      hand_off.revoke_up_to(ticket, Placement::daemon_late);
      together.arrive_and_wait();
    }
  });
  int disagreements = 0;
  for (std::uint64_t ticket = 1; ticket <= kRaces; ++ticket) {
    together.arrive_and_wait();
    const bool won = hand_off.try_to_win(ticket);
    together.arrive_and_wait();
    if (won != hand_off.worker_won(ticket) || hand_off.is_open(ticket)) ++disagreements;
  }
  CHECK(disagreements == 0);
}

}  // namespace monitor::protocol
