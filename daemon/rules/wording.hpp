// What alerts and config errors say.
#pragma once

#include "daemon/rules/watch.hpp"

namespace monitor::daemon {

// One alert for all of the watch's breaches, which it sorts with the worst first.
model::Alert alert_for_breaches(Watch& watch, const StepFacts& facts, const Roster& roster);
model::Alert alert_for_recovery(const Watch& watch, const StepFacts& facts, const Roster& roster);

// One for each of the rule's globs that matches no tensor, or for a scalar that never came.
std::vector<model::Alert> alerts_for_unmatched(const Watch& watch, const Past& past, const Roster& roster);

// What alerts about the config itself have for a rule.
inline constexpr std::string_view kConfigRule = "config";
model::Alert config_alert(std::int64_t step, model::Severity severity, std::string message);

// The line of a trainer's error that names it. In a traceback that follows the last frame, and need not be
// the last: a CUDA error goes on with general advice.
std::string error_line(std::string_view error);

// "added a, b; changed c"
std::string describe_changes(const std::vector<model::Rule>& before, const std::vector<model::Rule>& after);

}  // namespace monitor::daemon
