// Value axes. Plots are linear in an axis's positions, which keeps 0 and huge values away from their maths.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace monitor::plot {

struct Span {
  double from = 0;
  double to = 1;

  [[nodiscard]] double size() const { return to - from; }
  [[nodiscard]] bool contains(double value) const { return from <= value && value <= to; }
  bool operator==(const Span&) const = default;
};

enum class Scale : std::uint8_t { linear, decades, octaves };

struct Axis {
  Scale scale = Scale::linear;
  Span limits;  // positions

  // A divergence spans dozens of decades and would flatten all before it. So beyond the positions `usual`,
  // a logarithmic axis is compressed by these factors, which leaves the extremes in sight.
  Span usual{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  double factor_below = 1;
  double factor_above = 1;
  Span extremes;  // values

  // On a logarithmic axis, 0 and less lie at the lower limit.
  [[nodiscard]] double position(double value) const;
};

struct Tick {
  double position = 0;
  std::string label;
};

double median(std::vector<double> values);  // of at least one; the upper of two

// An axis that shows all `values`, with some room on both sides. They must be positive unless it is linear.
Axis axis_for(const std::vector<double>& values, Scale scale);

// Round values within the limits, about `most` of them, and the extreme of each compressed end.
std::vector<Tick> ticks_of(const Axis& axis, int most);

// Keeps `shown` while it holds `wanted` and is not much too wide, so that a live plot does not jitter.
Span steadied(Span shown, Span wanted);

}  // namespace monitor::plot
