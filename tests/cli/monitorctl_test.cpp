// The real monitorctl against a real query server.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "daemon/serve/query_server.hpp"
#include "libmonitor/os/machine.hpp"
#include "tests/daemon/fixture.hpp"
#include "tests/support/process.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using nlohmann::json;
using Words = std::vector<std::string>;

Outcome ctl(Words words) {
  words.insert(words.begin(), "monitorctl");
  return run(words);
}

json rows(Words words) {
  words.emplace_back("--json");
  const Outcome outcome = ctl(words);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  json parsed = json::parse(outcome.out);
  REQUIRE(parsed.is_array());
  return parsed;
}

void check_fields(const json& row, const json& expected) {
  for (const auto& [key, value] : expected.items()) {
    CAPTURE(key);
    CHECK(row.at(key) == value);
  }
}

// A finished run "gpt": a clean step, an overflow, a gap of two, and a NaN loss.
struct Recorded : History {
  Recorded() {
    std::vector steps{record_of(0, {{"fc", {-6, 0, 0, 8}, {2, 2}}, {"frozen", {}, {3}}}, 2),
                      record_of(1, {{"fc", {2, 2, kNan, kInf}, {2, 2}}}, 2), record_of(4, {{"fc", {1}}}, 1)};
    steps[0].loss = 2.5;
    steps[1].scale_after = 1;
    steps[1].skipped = true;
    steps[1].placement = model::Placement::daemon_late;
    steps[2].loss = kNan;
    record(steps);
  }

  daemon::Jobs jobs{*runs};
  daemon::QueryServer server{
      sandbox.paths(), jobs, {.workers = [] { return std::vector<daemon::WorkerStatus>{{77, "GPU-1"}}; }}};
};

TEST_CASE_METHOD(Recorded, "runs, steps, scale and alerts print their rows as JSON") {
  check_fields(rows({"runs"}).at(0), {{"id", kRunId}, {"name", "gpt"}, {"state", "finished"}, {"steps", 3}});
  const json steps = rows({"steps", "gpt"});
  REQUIRE(steps.size() == 3);
  check_fields(steps[0], R"({"step": 0, "loss": 2.5, "loss_scale": 2, "grad_norm": 5, "non_finite_count": 0,
                             "skipped": null, "placement": "daemon"})"_json);
  check_fields(steps[1], R"({"loss": null, "grad_norm": null, "non_finite_count": 2, "skipped": true,
                             "placement": "in_process"})"_json);
  CHECK_FALSE(steps[1].contains("loss_non_finite"));
  check_fields(steps[2], R"({"step": 4, "gap_before": 2, "loss": null, "loss_non_finite": "nan"})"_json);
  CHECK(rows({"steps", kRunId, "--from", "1", "--to", "3"}) == json::array({steps[1]}));
  CHECK(json::parse(ctl({"--json", "steps", "gpt"}).out) == steps);
  check_fields(rows({"scale", "gpt"}).at(0), R"({"step": 1, "decision": "backoff", "scale_before": 2,
      "scale_after": 1, "tensor": "fc"})"_json);
  CHECK_THAT(rows({"scale", "gpt"}).at(0)["reason"],
             ContainsSubstring("2 non-finite elements in fc, the first at [1, 0]"));
  check_fields(rows({"alerts", "gpt"}).at(0),
               R"({"step": 4, "rule": "non-finite-loss", "severity": "critical",
                                                  "tensor": null, "value": 1})"_json);
}

TEST_CASE_METHOD(Recorded, "tensors prints every field of the scan, unscaled") {
  const json tensors = rows({"tensors", "gpt", "--step", "0"});
  const json& fc = tensors.at(0);  // -3, 0, 0, 4
  check_fields(fc, R"({"name": "fc", "shape": [2, 2], "dtype": "float32", "count": 4, "nan_count": 0,
      "pos_inf_count": 0, "neg_inf_count": 0, "zero_count": 2, "subnormal_count": 0, "first_non_finite": null,
      "min": -3, "max": 4, "abs_max": 4, "argmin": 0, "argmax": 3, "abs_argmax": 3, "mean": 0.25,
      "variance": 6.1875, "l1_norm": 7, "l2_norm": 5,
      "histogram": {"edges": [-3.25, -3, 4, 4.5], "counts": [1, 0, 1]}})"_json);
  CHECK(std::abs(fc.at("std").get<double>() - 2.487469) < 1e-6);
  CHECK(std::abs(fc.at("skewness").get<double>() - 0.298465) < 1e-6);
  CHECK(std::abs(fc.at("kurtosis").get<double>() + 0.980104) < 1e-6);
  check_fields(tensors.at(1), R"({"absent": true, "count": null, "l2_norm": null, "histogram": null})"_json);
  CHECK(rows({"tensors", "gpt"}).at(0).at("step") == 4);
}

TEST_CASE_METHOD(Recorded, "tables show gaps, absent tensors and coordinates") {
  CHECK_THAT(ctl({"steps", "gpt"}).out, StartsWith("STEP") && ContainsSubstring("2 steps lost"));
  CHECK_THAT(ctl({"tensors", "gpt", "--step", "0"}).out,
             ContainsSubstring("absent") && ContainsSubstring("[1, 1]"));
  CHECK_THAT(ctl({"tensors", "gpt", "--step", "1"}).out, ContainsSubstring("1 nan, 1 inf, first at [1, 0]"));
  CHECK(ctl({"steps", "gpt", "--from", "5"}).out == "No steps.\n");
}

TEST_CASE_METHOD(Recorded, "a name cannot control the terminal or break the JSON") {
  record({}, "", run_info("00000000000000b2", "a\x1b[2J\n\xc2\x9b\xff\"{}"));
  CHECK_THAT(ctl({"runs"}).out, ContainsSubstring("a\\x1b[2J\\x0a\\u009b\uFFFD\"{}"));
  CHECK(rows({"runs"}).at(1).at("name") == "a\x1b[2J\n\u009b\uFFFD\"{}");
}

TEST_CASE_METHOD(Recorded, "steps prints a run longer than one answer as one array") {
  std::vector<model::StepRecord> steps;
  while (steps.size() < query::kMaxStepRows + 5) steps.push_back(record_of(std::ssize(steps), {}));
  record(steps, "", run_info("00000000000000b2", "long"));
  const json printed = rows({"steps", "long"});
  CHECK(printed.size() == steps.size());
  CHECK(printed.back().at("step") == steps.back().step);
}

TEST_CASE_METHOD(Recorded, "status says where a connected run is scanned and why, and remove spares it") {
  const auto sink = open("", run_info("00000000000000b2", "live"));
  model::StepRecord step = record_of(0, {});
  step.placement = model::Placement::no_room;
  sink->append(step);
  sink->commit();
  CHECK_THAT(ctl({"status"}).out,
             ContainsSubstring("pid 77 on GPU-1") &&
                 ContainsSubstring("live: placement in_process (the GPU has too little"));
  check_fields(rows({"status"}).at(0), {{"pid", ::getpid()}, {"history", sandbox.paths().history.string()}});
  CHECK_THAT(ctl({"remove", "live"}).err, ContainsSubstring("still running"));
  CHECK(rows({"remove", "gpt"}).at(0).at("id") == kRunId);
  CHECK(rows({"runs", "--connect", sandbox.paths().query_socket()}).size() == 1);
}

TEST_CASE_METHOD(Recorded, "check-config lists a good file's rules and names a bad file's line") {
  const auto good = sandbox.write("good.yaml", "alerts: [{name: mine, metric: loss, above: 1e3}]");
  check_fields(rows({"check-config", std::filesystem::relative(good)}).back(),
               {{"name", "mine"}, {"above", 1000}});
  const Outcome outcome = ctl({"check-config", sandbox.write("bad.yaml", "scan:\n  plaecment: auto")});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("bad.yaml:2: unknown key 'plaecment'"));
}

TEST_CASE_METHOD(Recorded, "an error prints its cause and nothing else, and exits non-zero") {
  const auto [words, status, cause] = GENERATE(table<Words, int, std::string>({
      {{"steps", "nope", "--json"}, 1, "no run 'nope'"},
      {{"steps", "gpt", "--from", "3", "--to", "1"}, 1, "swap"},
      {{"tensors", "gpt", "--step", "2"}, 1, "from 0 to 4, with 2 lost"},
      {{"tensors", "gpt", "--name", "fx"}, 1, "no tensor 'fx'"},
      {{"tensors", "gpt", "--step", "1.5"}, 2, "'1.5' is not a step number"},
      {{"alerts"}, 2, "RUN is required"},
      {{"rnus"}, 2, "rnus"},
  }));
  const Outcome outcome = ctl(words);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
}

TEST_CASE("stop, --connect and --version start no daemon") {
  const Sandbox sandbox;
  CHECK(rows({"stop"}).empty());
  CHECK_THAT(ctl({"runs", "--connect", sandbox.root() / "none.sock"}).err,
             ContainsSubstring("no daemon listens"));
  CHECK(ctl({"--version"}).out == "monitorctl " MONITOR_VERSION_TEXT "\n");
  CHECK(sandbox.daemon_pid() == 0);
}

TEST_CASE_METHOD(History, "a reader starts the daemon, and stop returns once that has exited") {
  record({record_of(0, {})});
  CHECK(rows({"runs"}).size() == 1);
  const pid_t daemon = sandbox.daemon_pid();
  REQUIRE(os::process_birth(daemon).has_value());
  CHECK(rows({"stop"}).at(0).at("pid") == daemon);
  CHECK_FALSE(os::process_birth(daemon).has_value());
  CHECK_FALSE(std::filesystem::exists(sandbox.paths().query_socket()));
}

}  // namespace
}  // namespace monitor::test
