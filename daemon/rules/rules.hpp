// Judges one run: a function from rules, state and what happens to alerts, with no clock and no I/O.
// Live runs and replays share it.
#pragma once

#include "daemon/rules/watch.hpp"

namespace monitor::daemon {

class Judge {
 public:
  using Alerts = std::vector<model::Alert>;

  explicit Judge(const std::vector<model::Rule>& rules) { set_rules(rules); }

  // A rule that keeps its name and its metric keeps its baselines, and an unchanged one its episodes.
  void set_rules(const std::vector<model::Rule>& rules);

  // `step` is the summary of `record`.
  Alerts step(const model::StepRecord& record, const model::StepSummary& step);
  Alerts silence(Silence silence);
  Alerts end(const model::RunEnd& how);

  // All that it remembers, for a judge with the same rules.
  [[nodiscard]] std::string save() const;
  // Returns false, and changes nothing, for bytes that are damaged or of another version.
  bool restore(std::string_view bytes);

  // Of the last step that it has seen; 0 for none.
  [[nodiscard]] std::uint64_t sequence() const { return sequence_; }

 private:
  Alerts conclude(const StepFacts& facts);
  void drop_overruled(Watch& watch) const;
  void check_matches(Alerts& alerts, bool is_last_chance);
  void forget_tensors();

  std::vector<Watch> watches_;
  Roster roster_;
  Past past_;
  std::uint64_t sequence_ = 0;
};

}  // namespace monitor::daemon
