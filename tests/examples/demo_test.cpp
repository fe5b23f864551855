// The real demo, a real daemon, and what monitorctl then says.
#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/process.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using nlohmann::json;
using Arguments = std::vector<std::string>;
using Rows = std::span<const json>;

constexpr int kSteps = 1000;
constexpr int kJump = 850;

Outcome demo(Arguments arguments) {
  arguments.insert(arguments.begin(), {"monitor-demo", "--pace-ms", "0"});
  return run(arguments);
}

// What the demo printed.
std::string train(const std::string& device, Arguments arguments = {}) {
  arguments.insert(arguments.end(), {"--device", device});
  const Outcome outcome = demo(arguments);
  if (outcome.err.starts_with("monitor-demo: --device cuda needs")) SKIP("no GPU");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

std::string short_run_weights(const std::string& device, Arguments arguments) {
  arguments.insert(arguments.end(), {"--no-jump", "--steps", "120"});
  const std::string out = train(device, arguments);
  return out.substr(out.rfind("weights "));
}

std::vector<json> ask(Arguments arguments) {
  arguments.insert(arguments.begin(), {"monitorctl", "--json"});
  const Outcome outcome = run(arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return json::parse(outcome.out).get<std::vector<json>>();
}

long count_where(Rows rows, const char* field, const json& value) {
  return std::ranges::count_if(rows, [&](const json& row) { return row.at(field) == value; });
}

// Leaves out the figures that are not finite.
double largest(Rows rows, const char* field) {
  double found = 0;
  for (const json& row : rows) {
    if (row.at(field).is_number()) found = std::max(found, row.at(field).get<double>());
  }
  return found;
}

std::vector<json> before_jump(std::vector<json> rows) {
  std::erase_if(rows, [](const json& row) { return row.at("step") >= kJump; });
  return rows;
}

void check_steps(Rows steps) {
  REQUIRE(steps.size() == kSteps);
  CHECK(count_where(steps, "placement", "daemon") == kSteps);
  const Rows healthy = steps.first(kJump);
  CHECK(healthy.front().at("loss") > 5);
  CHECK(largest(healthy.last(50), "loss") < 3.5);
  CHECK(count_where(healthy, "skipped", true) < 40);

  const Rows diverging = steps.subspan(kJump);
  CHECK(largest(diverging, "loss") > 1000);
  CHECK(largest(diverging, "grad_norm") > 10 * largest(healthy, "grad_norm"));
  CHECK(count_where(diverging, "skipped", true) > 100);
  CHECK(largest(steps.last(10), "loss_scale") < 1);
}

void check_story(const std::string& device) {
  const Sandbox sandbox;
  const std::string out = train(device);
  const std::vector<json> runs = ask({"runs"});
  REQUIRE(runs.size() == 1);
  CHECK(out.starts_with("run " + runs[0].at("id").get<std::string>() + "\n"));
  CHECK(runs[0].at("state") == "finished");
  check_steps(ask({"steps", "demo"}));

  const std::vector<json> decisions = before_jump(ask({"scale", "demo"}));
  CHECK(count_where(decisions, "decision", "grow") >= 5);
  CHECK(count_where(decisions, "decision", "backoff") >= 5);

  const std::vector<json> alerts = ask({"alerts", "demo"});
  CHECK(before_jump(alerts).empty());
  CHECK(count_where(alerts, "rule", "scale-collapse") > 0);
  CHECK(count_where(ask({"tensors", "demo", "--step", "500"}), "dtype", "float16") == 9);
}

void check_repeats(const std::string& device) {
  const Sandbox sandbox;
  const std::string weights = short_run_weights(device, {});
  CHECK(short_run_weights(device, {"--placement", "in_process"}) == weights);
  CHECK(count_where(ask({"steps", "demo"}), "placement", "in_process") == 120);
  const std::string other = sandbox.write("other.txt", "one text, and then another text");
  CHECK(short_run_weights(device, {"--text", other}) != weights);
}

TEST_CASE("the demo learns and then diverges on the CPU") { check_story("cpu"); }

TEST_CASE("the demo learns and then diverges on the GPU", "[gpu]") { check_story("cuda"); }

TEST_CASE("the demo's weights follow its text and not its placement on the CPU") { check_repeats("cpu"); }

TEST_CASE("the demo's weights follow its text and not its placement on the GPU", "[gpu]") {
  check_repeats("cuda");
}

TEST_CASE("the demo refuses a text that is shorter than its context") {
  const Sandbox sandbox;
  const Outcome outcome = demo({"--text", sandbox.write("short.txt", "12345678")});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("short.txt has 8 bytes"));
}

}  // namespace
}  // namespace monitor::test
