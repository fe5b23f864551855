// Traces something unusual back to where it began, and forward to where it ended.
#pragma once

#include "daemon/explain/window.hpp"
#include "libmonitor/model/baseline.hpp"
#include "libmonitor/query/explanation.hpp"

namespace monitor::explain {

// What is usual for one track.
class Judge {
 public:
  explicit Judge(Role role) : role_(role) {}

  [[nodiscard]] std::optional<query::Change> judge(const Sample& sample) const;
  std::optional<query::Change> learn(const Sample& sample);  // judges it first

  [[nodiscard]] double usual() const { return baseline_.usual(); }
  [[nodiscard]] Role role() const { return role_; }

  // What a step adds to the evidence of a slow climb; negative for a usual one.
  [[nodiscard]] double climb_in(const Sample& sample) const;

 private:
  Role role_;
  model::Baseline baseline_;
  std::uint32_t steps_away_ = 0;
  bool is_idle_ = false;     // absent or 0 at the last step
  bool comes_back_ = false;  // it has been so before and returned, as an expert does
};

// One track's time away from its baseline. Places are those of the window.
struct Swing {
  std::string name;
  Role role = Role::loss;
  std::size_t track = 0;
  Judge before{role};  // as of the onset
  std::size_t first = 0;
  std::size_t last = 0;
  query::Change change = query::Change::rose;  // at its first step
  double value = 0;
  bool is_gradual = false;  // no single step stood out at first
  std::size_t peak = 0;     // the finite value furthest from the usual
  double peak_value = 0;
  std::optional<query::Change> stays;  // how it is still away at the end, if it is
  double last_value = 0;

  [[nodiscard]] bool is_tensor() const { return role >= Role::gradient; }
};

struct Trouble {
  Window window;
  std::size_t onset = 0;
  std::size_t last = 0;       // at which anything is away
  std::vector<Swing> swings;  // earliest first, and within a step the most telling first
  model::StepSummary end;     // the step that `stays` speaks of

  // Whether it is more than a tensor or two moving by a small factor, as happens in any run.
  [[nodiscard]] bool is_notable() const;
  [[nodiscard]] bool lasts() const;
  [[nodiscard]] const Swing* first_tensor() const;  // null when no tensor is away

  // Divergence, spike, dead or missing, going by the finite values alone. Empty when those were usual.
  [[nodiscard]] std::optional<query::Finding> finding() const;

  // Clears `stays` wherever a track is back by the end of `later`.
  void confirm(const Window& later);
};

// From what is away at the window's `step`, or up to `look_back` steps before. With a `look_back`, a slow
// climb of the loss or the norm is enough. The result has no swings if there is nothing.
Trouble trace(Window window, std::int64_t step, std::size_t look_back);

}  // namespace monitor::explain
