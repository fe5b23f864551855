// Value axes. Plots are linear in an axis's positions, which keeps 0 and huge values away from their maths.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gui/state/view.hpp"

namespace monitor::gui {

enum class Scale : std::uint8_t { linear, decades, octaves };

struct Axis {
  Scale scale = Scale::linear;
  Span limits;  // positions

  // On a logarithmic axis, 0 and less lie at the lower limit.
  [[nodiscard]] double position(double value) const;
};

struct Tick {
  double position = 0;
  std::string label;
};

// An axis that shows `values` with some room on both sides. They must be positive unless it is linear.
Axis axis_for(std::optional<Span> values, Scale scale);

// Round values within the limits, no more than `most`.
std::vector<Tick> ticks_of(const Axis& axis, int most);

// Keeps `shown` while it holds `wanted` and is not much too wide, so that a live plot does not jitter.
Span steadied(Span shown, Span wanted);

}  // namespace monitor::gui
