// A threshold rule, as configs state it. docs/config.md explains each field.
#pragma once

#include "libmonitor/model/events.hpp"

namespace monitor::model {

struct Rule {
  std::string name;
  std::optional<std::string> tensors;  // a glob; empty for a figure of the whole step
  std::string metric;
  std::optional<double> above;
  std::optional<double> below;
  std::uint64_t for_steps = 1;
  Severity severity = Severity::warning;
  std::string advice;
};

}  // namespace monitor::model
