// What a client sends and shares, through the daemon's real session and the worker's real lane.
#include <spdlog/spdlog.h>

#include "daemon/history/blocks.hpp"
#include "daemon/history/tree.hpp"
#include "daemon/ingest/session.hpp"
#include "daemon/worker/lane.hpp"
#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/error.hpp"
#include "libmonitor/protocol/shared_memory.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace monitor::fuzz {
namespace {

using protocol::Message;
using protocol::Socket;

constexpr std::uint64_t kMostSteps = 32;
constexpr const char* kClientId = "00000000000000c0";

// The numbers of a Hello, and what the journal says at the end.
struct Opening {
  std::uint32_t version = protocol::kVersion;
  std::uint32_t keep_going = 0;
  std::int32_t attempt = 0;
  std::int32_t rank = 0;
  std::int64_t started_ns = 1'700'000'000'000'000'000;
  std::int64_t world_size = 1;
  std::uint64_t steps_before = 0;
  std::uint64_t closed = 1;
  protocol::Farewell farewell;
};

template <std::size_t kBytes>
protocol::Span put(protocol::Ring<kBytes>& ring, std::string_view bytes) {
  const protocol::Span span{ring.reserve(bytes.size()), bytes.size()};
  bytes.copy(reinterpret_cast<char*>(ring.at(span.position)), bytes.size());
  ring.commit(span);
  return span;
}

bool has_answered(Socket& client, Message::Type wanted) {
  while (const auto message = client.receive()) {
    if (message->type == wanted) return true;
  }
  return false;
}

// An input is an Opening and lines of text, and then for each step a slot, a schema and a scan's output. A
// slot's spans lead to those unless the input has set them, and an empty schema is the one before.
bool converse(std::string_view input, daemon::RunSinks& sinks) {
  std::string_view first = take_part(input);
  const auto opening = take<Opening>(first);
  const auto line = [&] { return take_part(first, "\n"); };
  const protocol::Hello hello{.version = opening.version,
                              .keep_going = opening.keep_going,
                              .attempt = opening.attempt,
                              .rank = opening.rank,
                              .started_ns = opening.started_ns,
                              .id = {kClientId},
                              .name = line(),
                              .job = line(),
                              .command = line(),
                              .world_size = opening.world_size};
  const protocol::SharedMemory memory;
  memory->farewell = opening.farewell;
  memory->journal = {.published = opening.steps_before, .closed = opening.closed};
  protocol::Span schema;
  for (std::uint64_t step = 0; step < kMostSteps && !input.empty(); ++step) {
    std::string_view bytes = take_part(input);
    auto slot = take<protocol::Slot>(bytes);
    if (bytes = take_part(input); !bytes.empty()) schema = put(memory->schemas, bytes);
    if (slot.schema == protocol::Span()) slot.schema = schema;
    const protocol::Span detail =
        put(slot.placement == 0 ? memory->worker_detail : memory->client_detail, take_part(input));
    if (slot.scan.detail == protocol::Span()) slot.scan.detail = detail;
    memory->slot(++memory->journal.published) = slot;
  }
  auto [client, server] = Socket::pair();
  client.send(hello, memory.file().descriptor());
  client.send({Message::Type::close});
  spdlog::set_level(spdlog::level::off);
  daemon::serve_client(std::move(server), sinks, {}, -1);
  return has_answered(client, Message::Type::closed);
}

std::vector<std::string> conversations() {
  const auto conversation = [](const Opening& opening, std::initializer_list<std::int64_t> steps) {
    std::vector<std::string> parts{bytes_of(opening) + "fuzzed\njob\npython train.py"};
    for (const std::int64_t step : steps) {
      const auto [slot, detail] = sample_step(step);
      const std::string schema = parts.size() == 1 ? text_of(protocol::encode(sample_schema())) : "";
      parts.insert(parts.end(), {bytes_of(slot), schema, detail});
    }
    return joined(parts);
  };
  return {conversation({}, {0}), conversation({.closed = 0}, {kOverflowStep}),
          conversation({.attempt = 1, .farewell = {2, {0, 12}}}, {19, 20, 21}),
          conversation({.rank = 1, .world_size = 2}, {19, 20})};
}

// Without SQLite, which makes it many times as fast. What was accepted must be readable once it is stored.
class MemorySink : public daemon::RunSink {
 public:
  [[nodiscard]] model::PlacementPolicy placement_policy() const override {
    return model::PlacementPolicy::automatic;
  }
  [[nodiscard]] std::uint64_t stored_sequence() const override { return 0; }
  [[nodiscard]] const daemon::notify::Settings& notify_settings() const override { return settings_; }
  std::vector<std::string> commit() override { return {}; }
  std::vector<model::Alert> take_alerts() override { return {}; }

  void append(model::StepRecord record) noexcept override {
    last_ = summarize(record, last_);
    std::string entries;
    history::add_summary(entries, last_);
    history::read_summaries(history::compress(entries));
    if (last_.has_detail) {
      history::add_detail(entries = "", record);
      history::DetailBlock(history::compress(entries)).read(last_, true);
      tree_.add(record);
    }
    consumer_.take(record, last_);
  }

  void end(const model::RunEnd& how) noexcept override {
    expect(how.error.value_or("").size() <= 64 << 10, "no client makes every listing of the runs long");
    consumer_.judge.end(how);
  }

 private:
  daemon::notify::Settings settings_;
  Consumer consumer_;
  history::TreeWriter tree_;
  model::StepSummary last_;
};

struct MemorySinks : daemon::RunSinks {
  std::unique_ptr<daemon::RunSink> open(const model::RunInfo&, const std::filesystem::path&) override {
    return std::make_unique<MemorySink>();
  }
};

bool run_journal(std::string_view input) {
  MemorySinks sinks;
  return converse(input, sinks);
}

bool run_session(std::string_view input) {
  Daemon daemon;
  const bool is_accepted = converse(input, daemon.jobs);
  const std::string failure = daemon.ask_everything(kClientId);
  expect(failure.empty(), "what the daemon has stored can be read, but: " + failure);
  expect(daemon.ask(request_in("GET /v1/runs")) == 200, "the runs can be listed");
  expect(daemon.ask(request_in("GET /v1/steps\nrun=00000000000000a1")) == 200, "another run can be read");
  return is_accepted;
}

constexpr std::size_t kBufferBytes = 4096;
constexpr std::uint64_t kChunkAddress = 1 << 20;

// Every byte of it is the same, so a tensor that differs anywhere was read from elsewhere.
const protocol::MemoryFile& buffer() {
  static const protocol::MemoryFile file = [] {
    auto made = protocol::MemoryFile::create("fuzz-buffer", kBufferBytes);
    std::ranges::fill(made.bytes(), std::byte{0x3C});
    return made;
  }();
  return file;
}

// Broadcasts may be valid and yet take seconds.
bool is_merely_slow(std::string_view input) try {
  std::uint64_t elements = 0;
  for (const auto& tensor : protocol::decode_plan(std::as_bytes(std::span(input))).tensors) {
    elements += tensor.layout.count();
  }
  return elements > 1 << 16 && elements < std::uint64_t{1} << 32;
} catch (const protocol::Error&) {
  return false;
}

// An input is a plan, over the allocations 1 and 2 and two chunks in a row.
bool run_plan(std::string_view input) {
  if (is_merely_slow(input)) return false;
  const protocol::SharedMemory memory;
  memory->offers[1] = put(memory->plans, input);
  memory->hand_off.offered = memory->hand_off.ready = 1;
  auto [client, worker] = Socket::pair();
  for (const std::uint64_t place : {0, 1}) {
    const protocol::Chunk chunk{kChunkAddress, 4 * kBufferBytes, kChunkAddress + place * kBufferBytes,
                                kBufferBytes};
    client.send({Message::Type::descriptor, 1 + place}, {buffer().descriptor()});
    client.send(chunk_message(3 + place, chunk), {buffer().descriptor()});
  }
  spdlog::set_level(spdlog::level::off);
  daemon::serve_lane("cpu", std::move(worker), os::Descriptor::copy_of(memory.file().descriptor()));
  if (!memory->hand_off.worker_won(1)) return false;

  std::vector<std::byte> output;
  expect(memory.read(memory->worker_detail, memory->hand_off.answer.detail, output), "the output is there");
  const std::size_t count = protocol::decode_plan(std::as_bytes(std::span(input))).tensors.size();
  for (const auto& [partial, bins] : kernels::read_scan(output, count).tensors) {
    expect(partial.count == 0 || (partial.min == partial.max && partial.min > 0),
           "the worker reads only a client's own memory");
  }
  return true;
}

std::vector<std::string> plans() {
  using kernels::Layout;
  const std::vector<protocol::PlannedTensor> tensors{
      {.layout = Layout::row_major({32, 32})},
      {.allocation = 1, .dtype = 2, .in_totals = 1, .offset = 4094, .layout = {2, {8, 5}, {-5, -1}}},
      {.dtype = 4, .layout = {3, {3, 9, 2}, {0, 1, 100}}},
      {.allocation = protocol::kInChunks,
       .dtype = 3,
       .offset = kChunkAddress + 4000,
       .layout = {1, {99}, {2}}}};
  const std::vector<protocol::Allocation> allocations{{1, {{}}}, {2, {{}}}};
  std::vector seeds{text_of(encode(protocol::Plan{allocations, tensors}))};
  for (const auto& tensor : tensors) seeds.push_back(text_of(encode(protocol::Plan{allocations, {tensor}})));
  return seeds;
}

}  // namespace

const Target kJournal{conversations, run_journal};
const Target kSession{conversations, run_session};
const Target kPlan{plans, run_plan};

}  // namespace monitor::fuzz
