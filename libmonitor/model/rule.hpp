// An alert rule, as configs state it. docs/config.md explains each field.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <vector>

#include "libmonitor/model/baseline.hpp"
#include "libmonitor/model/events.hpp"

namespace monitor::model {

struct Rule {
  std::string name;
  std::vector<std::string> tensors;  // globs; none for a figure of the whole step
  std::vector<std::string> except;
  std::optional<std::string> kind;  // the name of a TensorKind
  std::string metric;
  std::optional<double> above;
  std::optional<double> below;
  bool relative = false;  // `above` and `below` are multiples of the baseline
  std::optional<double> deviations;
  std::uint64_t window = Baseline::kDefaultWindow;
  bool hold = false;
  double share_of_first = 0;
  std::uint64_t for_steps = 1;
  double patience = 0;
  std::uint64_t warmup_steps = 0;
  std::uint64_t after_healthy_steps = 0;
  std::optional<std::uint64_t> cooldown_steps;  // empty for one that grows while the rule flaps
  std::uint64_t recover_steps = 5;
  bool report_recovery = false;
  std::vector<std::string> unless;
  bool optional = false;
  Severity severity = Severity::warning;
  std::string advice;

  bool operator==(const Rule&) const = default;
};

// A name matches itself even if it holds brackets, as those of JAX's trees do.
inline bool matches(const std::string& glob, const std::string& name) {
  return glob == name || ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

// By its name alone: the rule's `kind` may still leave the tensor out.
inline bool watches(const Rule& rule, const std::string& tensor) {
  const auto is_match = [&](const std::string& glob) { return matches(glob, tensor); };
  return std::ranges::any_of(rule.tensors, is_match) && std::ranges::none_of(rule.except, is_match);
}

}  // namespace monitor::model
