// How states look. Each has a shape of its own as well as a colour.
#pragma once

#include <string>

#include "gui/state/view.hpp"
#include "gui/widgets/theme.hpp"
#include "libmonitor/plot/curves.hpp"

namespace monitor::gui {

struct Mark {
  const char* symbol;
  ImU32 color;
};

Mark mark_of(query::Severity severity);
Mark mark_of(query::RunState state);
Mark mark_of(query::Decision decision);

// The mark and the state's name.
template <class State>
std::string labelled(State state) {
  return std::string(mark_of(state).symbol) + " " + std::string(query::name_of(state));
}

// A run's state, or how it ended where that says more.
Mark mark_of(const query::RunRow& run);
std::string state_text(const query::RunRow& run);

void draw_mark(ImDrawList& canvas, ImVec2 centre, Mark mark);

// A bar from the bottom of the box, whose height and filling tell the health.
void draw_health(ImDrawList& canvas, ImVec2 top_left, ImVec2 bottom_right, Health health);

}  // namespace monitor::gui
