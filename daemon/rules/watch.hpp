// One rule and what it remembers of a run.
#pragma once

#include "daemon/rules/metrics.hpp"
#include "daemon/rules/roster.hpp"
#include "libmonitor/model/rule.hpp"

namespace monitor::daemon {

// An alert names this many tensors.
inline constexpr std::size_t kNamedTensors = 8;

// A tensor, or the whole step, under one rule. Plain data.
struct Subject {
  model::Baseline baseline;
  std::uint32_t number = 0;          // in the roster
  std::uint32_t streak = 0;          // breaches in a row
  std::uint32_t longest_streak = 0;  // of those that ended
  std::uint32_t calm_steps = 0;      // in a row
  std::uint32_t healthy_steps = 0;   // in all
  Flag is_reported;                  // its episode is open
  double first = kNoFigure;          // its first finite value
};

// A subject that has been past a limit for long enough, and that no alert has told of yet.
struct Breach {
  Subject* subject;
  double value;
  double usual;     // NaN unless the rule is relative
  double compared;  // what passed the limit: the value, its ratio or its deviations
  double limit;
};

// When a rule may alert again. Plain data. Times count the run's steps.
class Cooldown {
 public:
  static constexpr std::uint64_t kFirstSteps = 10;
  static constexpr std::uint64_t kMostSteps = kFirstSteps << 10;
  static constexpr std::uint64_t kForgetSteps = 500;

  // Whether news may be told now. Without `fixed` steps, the wait doubles with each alert, so that a flapping
  // figure soon falls silent, until kForgetSteps go by with no news.
  bool admits(std::uint64_t now, std::optional<std::uint64_t> fixed);
  [[nodiscard]] std::uint64_t steps_since_alert(std::uint64_t now) const { return now - alerted_at_; }

 private:
  std::uint64_t alerted_at_ = 0;
  std::uint64_t news_at_ = 0;
  std::uint64_t steps_ = 0;  // 0 before the first alert
};

struct Watch {
  // The metric must exist, which the config loader has checked.
  explicit Watch(model::Rule stated);

  [[nodiscard]] Moment moment() const { return step_metric != nullptr ? step_metric->moment : Moment::step; }

  // Takes over what the same rule, before an edit, had learned and is still true.
  void inherit(Watch&& before);

  // Both fill `breaches`.
  void observe_step(const StepFacts& facts, const Roster& roster);
  void observe_between_steps(const StepFacts& facts);

  // Whether it is in breach for this tensor of the roster, or for the step or any tensor when none is given.
  [[nodiscard]] bool is_breached(std::optional<std::uint32_t> tensor) const;

  // Opens the episodes of `breaches`, unless the rule is cooling down. Returns whether they need an alert.
  bool open_episodes(std::uint64_t now);

  model::Rule rule;
  const StepMetric* step_metric = nullptr;  // at most one of these is set, and none for a scalar
  const PlacedMetric* placed_metric = nullptr;
  const model::TensorMetric* tensor_metric = nullptr;

  // What lasts from step to step. Plain data, but for the subjects' list.
  struct Memory {
    Cooldown cooldown;
    std::uint32_t steps_seen = 0;
    std::uint32_t tensors_seen = 0;  // how much of the roster has been matched against the globs
    std::uint32_t open_episodes = 0;
    Flag has_evidence;
    Flag is_checked;  // for globs and names that match nothing
  };
  Memory memory;
  std::vector<Subject> subjects;  // in the roster's order

  // Of the latest observation.
  std::vector<Breach> breaches;
  std::optional<Breach> recovery;  // set when the last open episode has ended

 private:
  void observe_tensors(const StepFacts& facts, const Roster& roster);
  void observe(Subject& subject, double value, bool is_warm);
  void note_calm(Subject& subject, double value, bool is_judged);
  [[nodiscard]] std::optional<Breach> judge(Subject& subject, double value) const;
};

}  // namespace monitor::daemon
