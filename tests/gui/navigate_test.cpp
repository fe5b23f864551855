#include "gui/state/navigate.hpp"

#include <catch2/catch_test_macros.hpp>

namespace monitor::gui {
namespace {

// A run that numbers its steps 0, 100, ... up to `last`.
Snapshot run_until(std::int64_t last) {
  Snapshot snapshot;
  snapshot.run = {.id = "b", .name = "train", .first_step = 0, .last_step = last};
  snapshot.runs = {{.id = "a"}, *snapshot.run};
  snapshot.step = {.step = last};
  for (std::int64_t step = 0; step <= last; step += 100) {
    snapshot.series.buckets.push_back({.first_step = step, .last_step = step, .steps = 1});
  }
  snapshot.alerts = {{.step = 200, .tensor = "fc.weight"}, {.step = 700}};
  return snapshot;
}

TEST_CASE("a paused view keeps its run, step and axis until it is resumed", "[gui]") {
  View view{.run = "train"};
  pause(view, run_until(1000));
  CHECK(view.run == "b");
  CHECK(selected_step(view, run_until(2000)) == 1000);
  CHECK_FALSE(visible_span(view, run_until(2000)).contains(1100));

  resume(view);
  CHECK(selected_step(view, run_until(2000)) == 2000);
  CHECK(visible_span(view, run_until(2000)).contains(2000));
}

TEST_CASE("panning pauses the view", "[gui]") {
  View view;
  pan(view, run_until(1000), {10, 50});
  CHECK(view.step == 1000);
  CHECK(visible_span(view, run_until(2000)) == Span{10, 50});
}

TEST_CASE("selecting an alert shows its step and tensor at the same zoom", "[gui]") {
  const Snapshot snapshot = run_until(1000);
  View view{.span = Span{900, 1000}};
  select_alert(view, snapshot, snapshot.alerts[0]);
  CHECK(view.step == 200);
  CHECK(view.tensor == TensorKey{"fc.weight"});
  CHECK(view.span == Span{150, 250});
}

TEST_CASE("the arrow keys visit recorded steps only and stop at the ends", "[gui]") {
  const Snapshot snapshot = run_until(200);
  View view;
  std::vector<std::int64_t> visited;
  for (const int direction : {-1, -1, -1, 1, 1, 1}) {
    move_step(view, snapshot, direction);
    visited.push_back(view.step.value());
  }
  CHECK(visited == std::vector<std::int64_t>{100, 0, 0, 100, 200, 200});
}

TEST_CASE("from a live view the next alert is the first and the previous one the last", "[gui]") {
  const Snapshot snapshot = run_until(1000);
  View view;
  move_alert(view, snapshot, 1);
  CHECK(view.step == 200);
  move_alert(view, snapshot, 1);
  CHECK(view.step == 700);

  resume(view);
  move_alert(view, snapshot, -1);
  CHECK(view.step == 700);
}

TEST_CASE("another run is shown whole and live", "[gui]") {
  View view{.span = Span{1, 2}, .step = 1, .tensor = TensorKey{"fc.weight"}};
  move_run(view, run_until(100), 1);
  CHECK(view.step == 1);
  move_run(view, run_until(100), -1);
  CHECK(view == View{.run = "a"});
}

}  // namespace
}  // namespace monitor::gui
