// Reads a config's `alerts` section.
#pragma once

#include <set>

#include "daemon/config/setting.hpp"
#include "libmonitor/model/rule.hpp"

namespace monitor::daemon {

// The rules of the layers that were read so far: the built-in ones, then profiles, then the user's.
struct RuleBook {
  void lay_over(const Setting& alerts);

  std::vector<model::Rule> rules;
  std::set<std::string> names;  // also of those that are turned off
};

}  // namespace monitor::daemon
