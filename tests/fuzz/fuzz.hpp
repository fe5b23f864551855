// The fuzz targets, and what they share. A target lets no input name a file, a socket or a command.
#pragma once

#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "daemon/rules/rules.hpp"
#include "daemon/serve/routes.hpp"
#include "libmonitor/protocol/layout.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::fuzz {

struct Target {
  // Valid inputs, from the product's own encoders.
  std::vector<std::string> (*seeds)();
  // Returns whether the product accepted the input. Any exception is a finding.
  bool (*run)(std::string_view input);
};

extern const Target kJournal, kSession, kPlan, kConfig, kQuery, kBlocks, kFile;

// Aborts unless it holds.
void expect(bool holds, std::string_view promise);

// An input has parts between markers. Unlike lengths, those survive insertions.
inline constexpr std::string_view kMarker = "\n--8<--\n";

// Takes the text up to the next marker off `rest`.
std::string_view take_part(std::string_view& rest, std::string_view marker = kMarker);
std::string joined(const std::vector<std::string>& parts);

inline std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string bytes_of(const auto& plain) { return text_of(std::as_bytes(std::span(&plain, 1))); }

// Takes a value's bytes off `rest`. Those past the end are 0.
template <class Plain>
Plain take(std::string_view& rest) {
  std::array<char, sizeof(Plain)> bytes{};
  rest.remove_prefix(rest.copy(bytes.data(), bytes.size()));
  return std::bit_cast<Plain>(bytes);
}

// A small run, scanned by the real scan: a shard, a weight and an absent gradient, with a scale and a scalar.
struct SampleStep {
  protocol::Slot slot;  // without its spans
  std::string detail;
};

inline constexpr std::int64_t kOverflowStep = 20;
inline constexpr std::int64_t kSampleSteps = 24;

const model::Schema& sample_schema();
SampleStep sample_step(std::int64_t step);
model::StepRecord sample_record(std::int64_t step);

// Does in memory what the daemon does with a record once it has accepted it, from a client or from a file.
class Consumer {
 public:
  Consumer();
  void take(const model::StepRecord& record, const model::StepSummary& step);

  daemon::Judge judge;

 private:
  model::StepSummary last_;
};

// A daemon without its sockets, on a copy of a history that has the run "gpt" and two ranks of the run "job".
class Daemon {
 public:
  static constexpr std::array kIds{"00000000000000a1", "00000000000000b0", "00000000000000b1"};

  Daemon();

  static const test::Sandbox& sandbox();
  static model::RunInfo run_of(std::size_t file);

  // Expects valid JSON, and returns the status.
  int ask(const daemon::Request& request);
  // Returns the first failure of the daemon's own, or nothing.
  std::string ask_everything(const std::string& run);

  daemon::Runs runs;
  daemon::Jobs jobs{runs};

 private:
  daemon::Served served_;
  std::string last_answer_;
};

// A request for each route that reads a run, as lines of METHOD PATH and then KEY=VALUE.
std::vector<std::string> requests_about(const std::string& run);
daemon::Request request_in(std::string_view text);

}  // namespace monitor::fuzz
