// A case in words. Each function gives the lines of one section, or none.
#pragma once

#include "daemon/explain/inquiry.hpp"

namespace monitor::explain {

using Lines = std::vector<std::string>;

std::string headline_of(const Case& found);

// Such as "loss 2.1, gradient norm 0.43, loss scale 65536".
std::string figures_of(const model::StepSummary& step);

// The first few names, and how many more there are.
std::string some_of(std::vector<std::string> names);

Lines course_of(const Case& found);
Lines departures_of(const Case& found);

// The step whose rows and channels say most about the trouble, with those of the tensors that belong to it.
std::optional<model::StepSummary> located_step(const Case& found);
Lines places_of(const Case& found);

// A scalar of the trainer's that jumped just before the trouble, or a learning rate that had been rising.
struct Jump {
  std::string scalar;
  std::int64_t step = 0;
  double from = 0;
  double to = 0;
  std::optional<std::int64_t> since;  // where it was gradual

  [[nodiscard]] bool is_learning_rate() const {
    return scalar == "lr" || scalar.starts_with("lr/") || scalar == "learning_rate";
  }
};
std::vector<Jump> jumps_of(const Case& found);

// The tensors that are not finite at a breakdown's first step, in the run's order.
std::vector<const Track*> non_finite_tracks(const Breakdown& breakdown, Role role);

Lines advice_for(const Case& found, std::span<const query::RangeRow> range);

// `last` is the attempt's last step.
Lines run_lines(const query::RunRow& run, const query::AttemptRow& attempt, const model::StepSummary& last,
                std::int64_t now_ns);
// For a run whose gradients do not account for its end.
Lines advice_on_ending(const query::RunRow& run, const query::AttemptRow& attempt);

}  // namespace monitor::explain
