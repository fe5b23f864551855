#include "gui/state/navigate.hpp"

#include <algorithm>

#include "libmonitor/plot/curves.hpp"

namespace monitor::gui {

Span whole_span(const View& view, const Snapshot& snapshot) {
  constexpr double kLeastSteps = 20;
  if (!snapshot.run || !snapshot.run->first_step || !snapshot.run->last_step) return {-1, kLeastSteps};
  auto first = static_cast<double>(*snapshot.run->first_step);
  double last = std::max(static_cast<double>(*snapshot.run->last_step), first + kLeastSteps);
  if (const query::RunRow* other = snapshot.find_run(view.overlay); other != nullptr && other->last_step) {
    first = std::min(first, static_cast<double>(*other->first_step));
    last = std::max(last, static_cast<double>(*other->last_step));
  }
  const double margin = std::max(1.0, (last - first) / 100);
  return {first - margin, last + margin};
}

Span visible_span(const View& view, const Snapshot& snapshot) {
  return view.span ? *view.span : whole_span(view, snapshot);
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
  view.tensor = selected_tensor(view, snapshot);  // or it would be lost at a step without tensors
}

void resume(View& view) {
  view.span.reset();
  view.step.reset();
}

void pan(View& view, const Snapshot& snapshot, Span span) {
  pause(view, snapshot);
  view.span = span;
}

void zoom(View& view, const Snapshot& snapshot, double factor) {
  const Span whole = whole_span(view, snapshot);
  const Span shown = visible_span(view, snapshot);
  const double width = std::clamp(shown.size() * factor, kLeastVisibleSteps, whole.size());
  const auto step = selected_step(view, snapshot);
  const double middle = step ? static_cast<double>(*step) : shown.from + shown.size() / 2;
  const double from = std::max(std::min(middle - width / 2, whole.to - width), whole.from);
  pan(view, snapshot, {from, from + width});
}

void select_run(View& view, const std::string& id) {
  view = {.run = id, .overlay = view.overlay == id ? "" : view.overlay, .buckets = view.buckets};
}

void select_step(View& view, const Snapshot& snapshot, std::int64_t step) {
  pause(view, snapshot);
  view.step = step;
  const auto middle = static_cast<double>(step);
  if (view.span && !view.span->contains(middle)) {
    view.span = Span{middle - view.span->size() / 2, middle + view.span->size() / 2};
  }
}

void select_near(View& view, const Snapshot& snapshot, double place) {
  if (!snapshot.run || !snapshot.run->first_step || !snapshot.run->last_step) return;
  std::int64_t step = std::clamp(to_step(place), *snapshot.run->first_step, *snapshot.run->last_step);
  // Only a bucket's ends are sure to be recorded, unless it is full.
  const query::Bucket* bucket = bucket_near(snapshot.series, place);
  if (bucket != nullptr && visible_span(snapshot.view, snapshot).contains(place)) {
    const bool is_full = bucket->steps > static_cast<std::uint64_t>(bucket->last_step - bucket->first_step);
    step = is_full ? std::clamp(step, bucket->first_step, bucket->last_step)
                   : (place < middle_of(*bucket) ? bucket->first_step : bucket->last_step);
  }
  select_step(view, snapshot, step);
}

std::optional<TensorKey> selected_tensor(const View& view, const Snapshot& snapshot) {
  const auto& shown = snapshot.tensor;
  if (shown && (!view.tensor || view.tensor->matches(*shown))) return TensorKey{shown->name, shown->kind};
  return view.tensor;
}

void toggle_pin(View& view, const TensorKey& tensor) {
  if (std::erase_if(view.pinned, [&](const TensorKey& pinned) { return pinned.matches(tensor); }) > 0) return;
  if (view.pinned.size() == kMaxPinned) view.pinned.erase(view.pinned.begin());
  view.pinned.push_back(tensor);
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

void leap(View& view, const Snapshot& snapshot, double steps) {
  if (const auto step = selected_step(view, snapshot)) {
    select_near(view, snapshot, static_cast<double>(*step) + steps);
  }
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
