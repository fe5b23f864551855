#include <rapidjson/reader.h>

#include <cmath>
#include <iostream>

#include "daemon/config/config.hpp"
#include "daemon/history/to_rows.hpp"
#include "daemon/rules/scale_log.hpp"
#include "kernels/core/separated.hpp"
#include "kernels/cpu/damage.hpp"
#include "kernels/cpu/scan.hpp"
#include "libmonitor/model/merge.hpp"
#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/query/json.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace monitor::fuzz {
namespace fs = std::filesystem;
namespace {

constexpr const char* kRules = R"(alerts:
- {name: a, tensors: "*", metric: kurtosis, relative: true, deviations: 2, window: 16, report_recovery: true}
- {name: b, metric: scalar.lr, above: 0}
)";

// Leaves the runs open, with their rules' state stored.
const fs::path& sample_history() {
  static const fs::path folder = [] {
    const fs::path path = Daemon::sandbox().root() / "sample";
    const fs::path config = Daemon::sandbox().write("sample.yaml", kRules);
    std::chrono::nanoseconds later{};
    daemon::Runs runs(path, "", [&] { return os::wall_time_ns() + later.count(); });
    daemon::Jobs jobs(runs);
    for (std::size_t file = 0; file < Daemon::kIds.size(); ++file) {
      const auto sink = jobs.open(Daemon::run_of(file), config);
      for (std::int64_t step = 0; step < kSampleSteps; ++step) {
        model::StepRecord record = sample_record(step);
        if (file > 0) model::add_share(record, false, "cpu");
        sink->append(std::move(record));
      }
      later += std::chrono::seconds(20);
      sink->commit();
    }
    return path;
  }();
  return folder;
}

fs::path fresh_copy() {
  const fs::path& folder = Daemon::sandbox().paths().history;
  fs::remove_all(folder);
  fs::copy(sample_history(), folder, fs::copy_options::recursive);
  return folder;
}

void expect_json(const std::string& text) {
  rapidjson::StringStream in(text.c_str());
  rapidjson::BaseReaderHandler<> ignore;
  constexpr unsigned kFlags = rapidjson::kParseValidateEncodingFlag | rapidjson::kParseIterativeFlag;
  expect(!rapidjson::Reader().Parse<kFlags>(in, ignore).IsError(), "an answer is valid JSON");
}

}  // namespace

void expect(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

std::string_view take_part(std::string_view& rest, std::string_view marker) {
  const std::string_view part = rest.substr(0, rest.find(marker));
  rest.remove_prefix(std::min(rest.size(), part.size() + marker.size()));
  return part;
}

std::string joined(const std::vector<std::string>& parts) { return separated(parts, kMarker); }

const model::Schema& sample_schema() {
  static const model::Schema schema{
      {{.name = "fc.weight", .shape = {4, 3}, .global_shape = {8, 3}, .shard_offset = {4, 0}},
       {.name = "w", .kind = model::TensorKind::weight, .shape = {2}},
       {.name = "frozen", .absent = true, .shape = {5}}},
      {"lr"}};
  return schema;
}

SampleStep sample_step(std::int64_t step) {
  std::array<float, 12> values{3, -3, 0, 3, 3, 40, 3, 3, 3, -3, 3, 3};
  values[0] += static_cast<float>(step % 3);
  if (step == kOverflowStep) values[7] = INFINITY;
  const auto view = [&](std::initializer_list<std::int64_t> shape) {
    return kernels::TensorView{values.data(), kernels::DType::float32, kernels::Layout::row_major(shape)};
  };
  const std::array<kernels::ScanInput, 3> inputs{{{view({4, 3})}, {view({2}), false}, {view({0})}}};
  std::vector<std::byte> bytes(protocol::detail_bytes_for(inputs) + kernels::kMaxDamageBytes);
  const auto output = std::span(bytes).first(protocol::detail_bytes_for(inputs));
  kernels::cpu::Scanner().scan(inputs, output);
  const std::size_t damage_bytes = kernels::cpu::DamageFinder().find(inputs, output);
  const kernels::ScanHeader header = kernels::ScanOutput(bytes.data(), 0).header();

  using protocol::Slot;
  return {{.step = step,
           .time_ns = 1'700'000'000'000'000'000 + step * 1'000'000,
           .flags = Slot::kHasLoss | Slot::kHasScale | Slot::kHasDecision | Slot::kSkipsOverflow,
           .loss = 2.5,
           .scale_before = step > kOverflowStep ? 512.0 : 1024.0,
           .scale_after = step >= kOverflowStep ? 512.0 : 1024.0,
           .scan = {header.totals},
           .outcome = {header.totals.non_finite_count},
           .scalars = {1e-3}},
          text_of(std::span(bytes).first(header.used_bytes + damage_bytes))};
}

model::StepRecord sample_record(std::int64_t step) {
  auto [slot, detail] = sample_step(step);
  const auto bytes = std::as_writable_bytes(std::span(detail));
  return {.sequence = static_cast<std::uint64_t>(step) + 1,
          .step = step,
          .time_ns = slot.time_ns,
          .loss = slot.loss,
          .scale_before = slot.scale_before,
          .scale_after = slot.scale_after,
          .skipped = step == kOverflowStep,
          .totals = slot.scan.totals,
          .schema = std::make_shared<model::Schema>(sample_schema()),
          .scalars = {slot.scalars[0]},
          .tensors = kernels::read_scan(bytes, sample_schema().tensors.size()).tensors,
          .damage = protocol::decode_damage(bytes, sample_schema())};
}

Consumer::Consumer()
    : judge([] {
        static const auto rules = daemon::parse_config(kRules, "").rules;
        return rules;
      }()) {}

void Consumer::take(const model::StepRecord& record, const model::StepSummary& step) {
  expect_json(query::to_json(judge.step(record, step)));
  expect_json(query::to_json(daemon::scale_decisions(last_, step)));
  expect_json(query::to_json(history::row_of(step, query::Detail::whole)));
  expect_json(query::to_json(history::tensors_of(record, {}, 0)));
  history::Buckets(history::kStoredShifts.front()).add(step);
  const std::array<model::RankStep, 2> ranks{{{0, last_}, {1, step, record}}};
  model::Merger merger(2);
  for (const auto parts : {std::span<const model::RankStep>(ranks), std::span(ranks).subspan(1)}) {
    try {
      summarize(merger.merge(parts), {});
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the job's readers are told
    }
  }
  last_ = step;
}

Daemon::Daemon()
    : runs(fresh_copy(), ""),
      served_{sandbox().paths(), jobs, {[] { return std::vector<daemon::WorkerStatus>(); }, [] {}}} {}

const test::Sandbox& Daemon::sandbox() {
  static const test::Sandbox sandbox;
  return sandbox;
}

model::RunInfo Daemon::run_of(std::size_t file) {
  model::RunInfo run = test::run_info(kIds.at(file), file == 0 ? "gpt" : "job");
  run.rank = file == 2 ? 1 : 0;
  run.world_size = file == 0 ? 1 : 2;
  return run;
}

int Daemon::ask(const daemon::Request& request) {
  daemon::Answer answer = daemon::answer(served_, request);
  const bool is_binary = request.path == "/v1/batch" || request.parameters.contains("packed");
  if (answer.status != 200 || !is_binary) expect_json(answer.json);
  last_answer_ = std::move(answer.json);
  return answer.status;
}

std::string Daemon::ask_everything(const std::string& run) {
  std::string failure;
  for (const std::string& text : requests_about(run)) {
    const int status = ask(request_in(text));
    if (status != 200 && status != 404 && failure.empty()) (failure = text) += "\n" + last_answer_;
  }
  return failure;
}

std::vector<std::string> requests_about(const std::string& run) {
  std::vector<std::string> requests{"steps\nfrom=0\nafter=1\nlimit=100",
                                    "series\nbuckets=2",
                                    "scalars\nto=99",
                                    "grid\nmetric=l2_norm\nbuckets=16",
                                    "distribution\nname=fc.weight\nkind=gradient",
                                    "tensors\npooled=1\nhistograms=1",
                                    "alerts\nskip=0",
                                    "scale",
                                    "ranks",
                                    "replay",
                                    "explain",
                                    "explain\nstep=20"};
  for (std::string& request : requests) request.insert(0, "GET /v1/").append("\nrun=").append(run);
  return requests;
}

daemon::Request request_in(std::string_view text) {
  daemon::Request request{std::string(take_part(text, " ")), std::string(take_part(text, "\n"))};
  while (!text.empty()) {
    std::string_view line = take_part(text, "\n");
    const std::string key(take_part(line, "="));
    if (key == "peer") continue;  // it names a socket
    const bool is_path = key == "file" && request.path != "/v1/batch";
    request.parameters.emplace(key, is_path ? (Daemon::sandbox().root() / "sample.yaml").string() : line);
  }
  return request;
}

}  // namespace monitor::fuzz
