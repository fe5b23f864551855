// Chooses which trouble a run or a step is about, and gathers the evidence on it.
#pragma once

#include "daemon/explain/trouble.hpp"
#include "daemon/rules/scale_log.hpp"

namespace monitor::explain {

// Steps in a row whose loss or gradients are not finite.
struct Breakdown {
  Window window;  // around the first
  std::size_t first = 0;
  model::StepSummary last;                  // as far as is known
  std::optional<model::StepSummary> cured;  // the clean step after them
  daemon::OverflowCause cause = daemon::OverflowCause::unclear;

  [[nodiscard]] const model::StepSummary& first_step() const { return window.steps[first]; }
};

struct Case {
  bool is_whole_run = true;
  model::StepSummary subject;  // the step that was asked for, or else the last
  query::Finding finding = query::Finding::unknown;
  Trouble trouble;  // with no swings where all was usual
  std::optional<Breakdown> breakdown;
  std::vector<model::Alert> alerts;        // warnings and worse, of this trouble or step...
  std::vector<model::Alert> precursors;    // ...those that came shortly before it...
  std::vector<model::Alert> other_alerts;  // ...and the attempt's others, up to the subject

  [[nodiscard]] const model::StepSummary& at(std::size_t place) const { return trouble.window.steps[place]; }
  [[nodiscard]] bool has_trouble() const { return !trouble.swings.empty(); }

  // The last step before the trouble at which all was finite. Null when none is known.
  [[nodiscard]] const model::StepSummary* last_healthy() const;
};

inline bool is_broken(const model::StepSummary& step) {
  return step.totals.non_finite_count > 0 || !std::isfinite(step.loss.value_or(0));
}

Case inquire(const Source& source, const model::StepSummary& subject, bool is_whole_run);

}  // namespace monitor::explain
