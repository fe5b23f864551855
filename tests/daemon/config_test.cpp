#include "daemon/config/config.hpp"
#include "kernels/core/formatted.hpp"

#include <sys/stat.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;

daemon::Config parse(const std::string& text) { return daemon::parse_config(text, "my.yaml"); }

constexpr const char* kClean = R"(scan:
  placement: in_process
alerts:
  - name: quiet
    tensors: "blocks.*.qkv.weight"
    metric: l2_norm
    below: 0.0001
    for_steps: 10
    severity: critical
)";

TEST_CASE("a config adds its rules to the built-in ones") {
  const daemon::Config config = parse(kClean);
  CHECK(config.placement == model::PlacementPolicy::in_process);
  REQUIRE(config.rules.size() == parse("").rules.size() + 1);
  CHECK(config.rules.back() == model::Rule{.name = "quiet",
                                           .tensors = {"blocks.*.qkv.weight"},
                                           .metric = "l2_norm",
                                           .below = 1e-4,
                                           .for_steps = 10,
                                           .severity = model::Severity::critical});
}

TEST_CASE("a rule with a built-in name replaces that rule or turns it off") {
  const auto rules = parse(
                         "alerts:\n- {name: scale-collapse, metric: loss_scale, below: 8}\n"
                         "- {name: norm-spike, enabled: false}")
                         .rules;
  CHECK(rules.size() == parse("").rules.size() - 1);
  CHECK(std::ranges::count(rules, "norm-spike", &model::Rule::name) == 0);
  CHECK(std::ranges::find(rules, "scale-collapse", &model::Rule::name)->below == 8);
}

TEST_CASE("profiles are laid over the built-in rules, and a rule without a metric changes only its keys") {
  const auto rules =
      parse("alerts: [{name: norm-spike, severity: info}]\nprofile: [float16, Fine-Tuning]").rules;
  const model::Rule& spike = *std::ranges::find(rules, "norm-spike", &model::Rule::name);
  CHECK((spike.relative && spike.above == 20 && spike.severity == model::Severity::info));
  CHECK(std::ranges::count(rules, "output-near-float16-limit", &model::Rule::name) == 1);
}

TEST_CASE("an edit is taken once it has settled, and only once") {
  const Sandbox sandbox;
  daemon::ConfigFile file(sandbox.write("my.yaml", ""));
  CHECK_FALSE(file.poll());
  const auto path = sandbox.write("my.yaml", kClean);
  CHECK_FALSE(file.poll());
  CHECK(file.poll().value().rules == parse(kClean).rules);
  CHECK_FALSE(file.poll());
  std::filesystem::remove(path);
  CHECK_FALSE((file.poll() || file.poll()));
  CHECK(sandbox.write("my.yaml", "alerts: 1") == path);
  CHECK_FALSE(file.poll());
  CHECK_THROWS_WITH(file.poll(), ContainsSubstring("my.yaml:1: "));
  CHECK_FALSE(file.poll());
}

TEST_CASE("a config as people save it gives the same rules as a clean one") {
  const std::string text = GENERATE(
      "\xEF\xBB\xBF# mine\r\nalerts:\r\n  - name: quiet\r\n    tensors: blocks.*.qkv.weight\r\n"
      "    metric: l2_norm \r\n    below: 1e-4\r\n    for_steps: 010\r\n    severity: Critical",
      "---\nalerts: [{name: quiet, tensors: 'blocks.*.qkv.weight', metric: l2_norm, below: '1E-4', "
      "for_steps: \"1e1\", severity: CRITICAL}]\nscan:\n---\n",
      "alerts:\n- &base {name: base, enabled: no, tensors: blocks.*.qkv.weight, metric: l2_norm, below: "
      ".0001, "
      "for_steps: 2, severity: critical}\n- {<<: *base, name: quiet, enabled: yes, for_steps: 10}",
      "\xEF\xBB\xBFlimit: &limit 1.0e-4\r\nx-unused: &unused 1\r\nshared: &shared\r\n  metric: l2_norm\r\n"
      "  for_steps: 1_0\r\nalerts:\r\n- <<: *shared\r\n  name: quiet\r\n  below: *limit\r\n"
      "  tensors: [blocks.*.qkv.weight]\r\n  severity: critical\r\n");
  CHECK(parse(text).rules == parse(kClean).rules);
}

TEST_CASE("a bad config is refused with its file, line and cause") {
  const auto [text, line, cause] = GENERATE(table<std::string, int, std::string>({
      {"scan: {}\nalert: []", 2, "unknown key 'alert' in the config; did you mean 'alerts'?"},
      {"alrets: &unused []", 1, "did you mean 'alerts'?"},
      {"profile: [float16,\n  bf16]", 2, "must be float16, bfloat16 or fine-tuning"},
      {"alerts:\n- name: a\n  cooldown: 5", 3, "did you mean 'cooldown_steps'?"},
      {"alerts:\n- name: a\n  metric: accuracy\n  below: 1", 3, "scalar.accuracy for a scalar"},
      {"alerts:\n- name: a\n  metric: loss\n  above: 1\n  window: 50", 5, "needs 'relative: true'"},
      {"alerts:\n- name: a\n  metric: loss\n  above: 1\n  unless: los-spike", 5,
       "did you mean 'loss-spike'?"},
      {"alerts:\n- name: hung-trainer\n  for_steps: 2", 3, "is read between steps"},
      {"scan:\n  placement: auto\n  placement: daemon", 3, "'placement' is given twice"},
      {"scan:\n  placement: gpu", 2, "'gpu', but must be auto, daemon or in_process"},
      {"history:\n  detail_mb: 0", 2, "a whole number from 1"},
      {"alerts:\n  name: a", 1, "must be a list"},
      {"alerts:\n- name: a\n  metric: los\n  above: 1", 3, "unknown metric 'los'; did you mean 'loss'?"},
      {"alerts:\n- name: a\n  metric: kurtosis\n  above: 1", 3, "add 'tensors"},
      {"alerts:\n- name: a\n  tensors: '*'\n  metric: loss\n  above: 1", 4, "remove 'tensors'"},
      {"alerts:\n- name: a\n  metric: loss\n  above: 1,5", 4, "'1,5', but must be a finite number"},
      {"alerts:\n- name: a\n  metric: loss\n  above: .nan", 4, "a finite number"},
      {"alerts:\n- name: a\n  metric: loss\n  above:\n\n\n", 4, "above is empty"},
      {"alerts:\n- name: a\n  metric: loss\n  above: 1\n  for_steps: 2.5", 5, "a whole number"},
      {"alerts:\n- name: a\n  metric: loss", 2, "no limit"},
      {"alerts:\n- {name: a, metric: loss, above: 1, below: 2}", 2, "swap"},
      {"alerts:\n- {metric: loss, above: 1}", 2, "no 'name'"},
      {"alerts:\n- {name: a, metric: loss, above: 1}\n- {name: a, metric: loss, above: 2}", 3, "given twice"},
      {"alerts:\n- {name: norm-spoke, enabled: false}", 2, "no built-in rule 'norm-spoke'"},
      {"alerts:\n- name: a\n  tensors: *.weight", 3, "begins with * needs quotes"},
      {"scan: {}\n---\nalerts: []", 3, "a second YAML document"},
      {"scan: &self\n  <<: *self", 2, "aliases up to here take more than 1 MiB"},
      {std::string(100'000, '['), 1, "not valid YAML"},
      {",", 1, "not valid YAML"},
      {"scan: {}\n,", 2, "not valid YAML"},
  }));
  CHECK_THROWS_WITH(parse(text), StartsWith(formatted("my.yaml:{}: ", line)) && ContainsSubstring(cause));
}

TEST_CASE("aliases that would expand to billions of entries are refused") {
  std::string text = "alerts:\n- &a0 {name: r0, metric: loss, above: 1}\n";
  for (int i = 1; i < 40; ++i) text += formatted("- &a{0} {{name: r{0}, <<: [*a{1}, *a{1}]}}\n", i, i - 1);
  CHECK_THROWS_WITH(parse(text), ContainsSubstring("aliases up to here take more than 1 MiB"));
}

TEST_CASE("a config file that is missing, too large or a pipe is refused") {
  const Sandbox sandbox;
  const auto pipe = sandbox.root() / "pipe";
  REQUIRE(::mkfifo(pipe.c_str(), S_IRWXU) == 0);
  const std::string largest(daemon::kMaxConfigBytes, '#');
  CHECK_THROWS_WITH(daemon::load_config(sandbox.root() / "no.yaml"),
                    ContainsSubstring("no.yaml") && ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(daemon::load_config(pipe), ContainsSubstring("not a regular file"));
  CHECK(daemon::load_config(sandbox.write("a.yaml", largest)).text == largest);
  CHECK_THROWS_WITH(daemon::load_config(sandbox.write("b.yaml", largest + "#")),
                    ContainsSubstring("256 KiB"));
}

}  // namespace
}  // namespace monitor::test
