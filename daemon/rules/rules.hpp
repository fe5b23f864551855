// Threshold rules: a function from rules, state and one step to alerts, with no clock and no I/O.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "libmonitor/model/events.hpp"
#include "libmonitor/model/rule.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::daemon {

// A rule alerts once an episode, which ends after some calm steps in a row. Each further episode doubles
// that number, so a flapping condition soon becomes one long episode. A long calm forgets the doubling.
class Episode {
 public:
  static constexpr std::uint64_t kFirstCalmSteps = 5;
  static constexpr std::uint64_t kForgetSteps = 1000;

  // Whether this breach begins an episode.
  bool breach();
  void calm() { ++calm_steps_; }

 private:
  std::uint64_t calm_steps_ = kForgetSteps;
  std::uint64_t calm_steps_to_end_ = kFirstCalmSteps;
};

struct RuleState {
  Episode episode;
  std::map<std::string, std::uint64_t> streaks;  // steps in a row past the limit, by tensor name or metric
  std::shared_ptr<const model::Schema> schema;   // the one that `matches` was made for
  std::vector<std::size_t> matches;
};

// Starts empty, and belongs to one run and one list of rules.
struct RulesState {
  std::vector<RuleState> rules;
  std::deque<double> recent_norms;
};

// `step` is the summary of `record`. The rules' metrics must exist, which the config loader has checked.
std::vector<model::Alert> evaluate(std::span<const model::Rule> rules, RulesState& state,
                                   const model::StepRecord& record, const model::StepSummary& step);

}  // namespace monitor::daemon
