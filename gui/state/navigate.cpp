#include "gui/state/navigate.hpp"

#include <algorithm>

namespace monitor::gui {

Span visible_span(const View& view, const Snapshot& snapshot) {
  if (view.span) return *view.span;
  constexpr double kLeastSteps = 20;
  if (!snapshot.run || !snapshot.run->first_step || !snapshot.run->last_step) return {-1, kLeastSteps};
  const auto first = static_cast<double>(*snapshot.run->first_step);
  const double last = std::max(static_cast<double>(*snapshot.run->last_step), first + kLeastSteps);
  const double margin = std::max(1.0, (last - first) / 100);
  return {first - margin, last + margin};
}

std::optional<std::int64_t> selected_step(const View& view, const Snapshot& snapshot) {
  if (view.step || !snapshot.step) return view.step;
  return snapshot.step->step;
}

void pause(View& view, const Snapshot& snapshot) {
  if (!snapshot.run) return;
  view.run = snapshot.run->id;  // a newer run no longer takes over
  view.span = visible_span(view, snapshot);
  view.step = selected_step(view, snapshot);
}

void resume(View& view) {
  view.span.reset();
  view.step.reset();
}

void pan(View& view, const Snapshot& snapshot, Span span) {
  pause(view, snapshot);
  view.span = span;
}

void select_run(View& view, const std::string& id) { view = {.run = id, .buckets = view.buckets}; }

void select_step(View& view, const Snapshot& snapshot, std::int64_t step) {
  pause(view, snapshot);
  view.step = step;
  const auto middle = static_cast<double>(step);
  if (view.span && !view.span->contains(middle)) {
    view.span = Span{middle - view.span->size() / 2, middle + view.span->size() / 2};
  }
}

void select_alert(View& view, const Snapshot& snapshot, const query::Alert& alert) {
  select_step(view, snapshot, alert.step);
  if (alert.tensor) view.tensor = TensorKey{*alert.tensor};
}

void move_run(View& view, const Snapshot& snapshot, int direction) {
  const auto& runs = snapshot.runs;
  const auto shown = std::ranges::find(runs, snapshot.run ? snapshot.run->id : view.run, &query::RunRow::id);
  const auto index = shown - runs.begin() + direction;
  if (index >= 0 && index < std::ssize(runs)) select_run(view, runs[index].id);
}

void move_step(View& view, const Snapshot& snapshot, int direction) {
  const auto step = selected_step(view, snapshot);
  if (!step || !snapshot.run || !snapshot.run->first_step || !snapshot.run->last_step) return;
  if (direction > 0 ? *step >= *snapshot.run->last_step : *step <= *snapshot.run->first_step) return;

  // Trainers may number their steps in strides: leap what lies between two buckets.
  std::int64_t next = *step + direction;
  const auto& buckets = snapshot.series.buckets;
  const auto above = std::ranges::lower_bound(buckets, next, {}, &query::Bucket::last_step);
  if (above != buckets.begin() && above != buckets.end() && above->first_step > next) {
    next = direction > 0 ? above->first_step : std::prev(above)->last_step;
  }
  select_step(view, snapshot, next);
}

void move_alert(View& view, const Snapshot& snapshot, int direction) {
  const auto step = selected_step(view, snapshot);
  const auto precedes = [&](std::int64_t a, std::int64_t b) { return direction > 0 ? a < b : b < a; };
  const query::Alert* nearest = nullptr;
  for (const query::Alert& alert : snapshot.alerts) {
    const bool ahead = view.following() || !step || precedes(*step, alert.step);
    if (ahead && (nearest == nullptr || precedes(alert.step, nearest->step))) nearest = &alert;
  }
  if (nearest != nullptr) select_alert(view, snapshot, *nearest);
}

}  // namespace monitor::gui
