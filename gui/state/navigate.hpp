// What clicks and keys do to the view. Looking at the past pauses it, so that nothing moves under the cursor.
#pragma once

#include "gui/state/snapshot.hpp"

namespace monitor::gui {

inline constexpr double kLeastVisibleSteps = 8;

// The run and the one laid over it, with a margin.
Span whole_span(const View& view, const Snapshot& snapshot);

// The view's span, or else the whole.
Span visible_span(const View& view, const Snapshot& snapshot);
std::optional<std::int64_t> selected_step(const View& view, const Snapshot& snapshot);

void pause(View& view, const Snapshot& snapshot);
void resume(View& view);
void pan(View& view, const Snapshot& snapshot, Span span);
void zoom(View& view, const Snapshot& snapshot, double factor);  // of the width, about the selected step

void select_run(View& view, const std::string& id);
void select_step(View& view, const Snapshot& snapshot, std::int64_t step);  // pans when it is out of sight
void select_near(View& view, const Snapshot& snapshot, double place);       // a recorded step
void select_alert(View& view, const Snapshot& snapshot, const query::Alert& alert);

// The one that the user chose, or else the one that the snapshot holds.
std::optional<TensorKey> selected_tensor(const View& view, const Snapshot& snapshot);

// Past kMaxPinned, the oldest gives way.
void toggle_pin(View& view, const TensorKey& tensor);

// `direction` is 1 or -1. At the end there is no move.
void move_run(View& view, const Snapshot& snapshot, int direction);
void move_step(View& view, const Snapshot& snapshot, int direction);
void leap(View& view, const Snapshot& snapshot, double steps);  // to a recorded step about that far
void move_alert(View& view, const Snapshot& snapshot, int direction);

}  // namespace monitor::gui
