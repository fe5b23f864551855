// What clicks and keys do to the view. Looking at the past pauses it, so that nothing moves under the cursor.
#pragma once

#include "gui/state/snapshot.hpp"

namespace monitor::gui {

// The view's span, or else the whole run with a margin.
Span visible_span(const View& view, const Snapshot& snapshot);
std::optional<std::int64_t> selected_step(const View& view, const Snapshot& snapshot);

void pause(View& view, const Snapshot& snapshot);
void resume(View& view);
void pan(View& view, const Snapshot& snapshot, Span span);

void select_run(View& view, const std::string& id);
void select_step(View& view, const Snapshot& snapshot, std::int64_t step);  // pans when it is out of sight
void select_alert(View& view, const Snapshot& snapshot, const query::Alert& alert);

// `direction` is 1 or -1. At the end there is no move.
void move_run(View& view, const Snapshot& snapshot, int direction);
void move_step(View& view, const Snapshot& snapshot, int direction);
void move_alert(View& view, const Snapshot& snapshot, int direction);

}  // namespace monitor::gui
