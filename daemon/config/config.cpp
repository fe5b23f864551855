#include "daemon/config/config.hpp"

#include <algorithm>
#include <format>
#include <fstream>
#include <set>

#include "built_in.hpp"
#include "daemon/config/notify_section.hpp"
#include "daemon/config/setting.hpp"
#include "daemon/ingest/sink.hpp"
#include "daemon/rules/metrics.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

using model::Rule;
using Fields = Setting::Fields;

const Setting* find(const Fields& fields, const std::string& key) {
  const auto found = fields.find(key);
  return found == fields.end() ? nullptr : &found->second;
}

const Setting& require(const Setting& rule, const Fields& fields, const std::string& key) {
  const Setting* field = find(fields, key);
  if (field == nullptr) rule.refuse(std::format("this rule has no '{}'", key));
  return *field;
}

template <class Metric>
Words names_in(std::span<const Metric> metrics) {
  Words names;
  for (const Metric& metric : metrics) names.push_back(metric.name);
  return names;
}

std::string read_metric(const Setting& setting, bool of_tensors) {
  std::string name = setting.text();
  const bool is_of_tensors = find_metric(tensor_metrics(), name) != nullptr;
  const bool is_of_step = find_metric(step_metrics(), name) != nullptr ||
                          (name.starts_with(kScalarPrefix) && name != kScalarPrefix);
  if (of_tensors ? is_of_tensors : is_of_step) return name;
  if (is_of_step) setting.refuse(std::format("'{}' is a figure of the whole step: remove 'tensors'", name));
  if (is_of_tensors) setting.refuse(std::format("'{}' is a figure of a tensor: add 'tensors: \"*\"'", name));
  Words known = of_tensors ? names_in(tensor_metrics()) : names_in(step_metrics());
  if (!of_tensors) known.emplace_back("scalar.NAME for one of the trainer's scalars");
  setting.refuse(std::format("unknown metric '{}': use {}", name, either(known)));
}

Rule read_rule(const Setting& item, const Fields& fields, const std::string& name) {
  Rule rule{.name = name};
  if (const auto* tensors = find(fields, "tensors")) rule.tensors = tensors->text();
  rule.metric = read_metric(require(item, fields, "metric"), rule.tensors.has_value());
  if (const auto* above = find(fields, "above")) rule.above = above->number();
  if (const auto* below = find(fields, "below")) rule.below = below->number();
  if (const auto* steps = find(fields, "for_steps")) rule.for_steps = steps->positive_integer();
  if (const auto* advice = find(fields, "advice")) rule.advice = advice->text();
  if (const auto* severity = find(fields, "severity")) {
    const auto names = names_of(model::Severity{});
    rule.severity = static_cast<model::Severity>(severity->choice({names.begin(), names.end()}));
  }
  if (!rule.above && !rule.below) item.refuse("this rule has no limit: give 'above' or 'below'");
  if (rule.above && rule.below && *rule.below > *rule.above) {
    item.refuse(std::format("every value is above {} or below {}: swap the two", *rule.above, *rule.below));
  }
  return rule;
}

void apply_alerts(const Setting& alerts, std::vector<Rule>& rules) {
  std::set<std::string> seen;
  for (const Setting& item : alerts.items("a rule")) {
    const Fields fields = item.fields(
        {"name", "tensors", "metric", "above", "below", "for_steps", "severity", "advice", "enabled"});
    const std::string name = require(item, fields, "name").text();
    if (!seen.insert(name).second) item.refuse(std::format("the rule '{}' is given twice: rename one", name));

    const bool replaces = std::erase_if(rules, [&](const Rule& rule) { return rule.name == name; }) > 0;
    const Setting* enabled = find(fields, "enabled");
    if (enabled == nullptr || enabled->flag()) {
      rules.push_back(read_rule(item, fields, name));
    } else if (!replaces && !fields.contains("metric")) {
      item.refuse(std::format("there is no built-in rule '{}' to turn off", name));
    }
  }
}

void lay_over(const Setting& document, Config& config, const fs::path& folder = {}) {
  using enum model::PlacementPolicy;
  const Fields sections = document.fields({"scan", "history", "alerts", "notify"});
  if (const auto* notify = find(sections, "notify")) config.notify = read_notify(*notify, folder);
  if (const auto* scan = find(sections, "scan")) {
    for (const auto& [key, placement] : scan->fields({"placement"})) {
      config.placement =
          std::array{automatic, daemon, in_process}.at(placement.choice({"auto", "daemon", "in_process"}));
    }
  }
  if (const auto* history = find(sections, "history")) {
    for (const auto& [key, size] : history->fields({"detail_mb"})) {
      config.detail_bytes = size.positive_integer() << 20;
    }
  }
  if (const auto* alerts = find(sections, "alerts")) apply_alerts(*alerts, config.rules);
}

std::string read_file(const fs::path& file) {
  const auto refuse = [&](const std::string& cause) {
    throw BadConfig(std::format("{}: cannot read the config: {}", file.string(), cause));
  };
  std::error_code error;
  if (!fs::is_regular_file(file, error)) refuse(error ? error.message() : "it is not a regular file");
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxConfigBytes + 1, '\0');
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) refuse(std::generic_category().message(errno));
  if (!stream.eof()) refuse(std::format("it is larger than {} KiB", kMaxConfigBytes >> 10));
  return text.substr(0, stream.gcount());
}

}  // namespace

Config parse_config(const std::string& text, const std::string& origin) {
  Config config;
  lay_over(Setting::parse(kBuiltInConfig, "configs/default.yaml"), config);
  lay_over(Setting::parse(text, origin), config, fs::path(origin).parent_path());
  config.text = without_secrets(text, config.notify);
  return config;
}

Config load_config(const fs::path& file) {
  return parse_config(file.empty() ? "" : read_file(file), file.string());
}

}  // namespace monitor::daemon
