#include "gui/state/axis.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "gui/state/text.hpp"

namespace monitor::gui {
namespace {

// Leaves room for the sums and differences of positions.
constexpr double kFarthest = 1e300;

// The least of 1, 2, 5, 10, 20, ... and their tenths that is at least `least`.
double round_stride(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

std::string label_at(double position, Scale scale) {
  if (scale == Scale::linear) return brief(position);
  if (scale == Scale::octaves) return std::format("2^{}", position);
  return std::abs(position) <= 3 ? brief(std::pow(10, position)) : std::format("1e{}", position);
}

}  // namespace

double Axis::position(double value) const {
  if (scale == Scale::linear) return std::clamp(value, -kFarthest, kFarthest);
  if (value <= 0) return limits.from;
  return scale == Scale::decades ? std::log10(value) : std::log2(value);
}

Axis axis_for(std::optional<Span> values, Scale scale) {
  Axis axis{scale};
  if (!values) return axis;
  const Span span{axis.position(values->from), axis.position(values->to)};
  double least = scale == Scale::decades ? 1.2 : 2.4;  // so that a whole power is always in sight
  if (scale == Scale::linear) least = span.to == 0 && span.from == 0 ? 1 : std::abs(span.to) / 100;
  const double room = std::max(span.size() / 8, (least - span.size()) / 2);
  axis.limits = {span.from - room, span.to + room};
  return axis;
}

std::vector<Tick> ticks_of(const Axis& axis, int most) {
  double stride = round_stride(axis.limits.size() / std::max(most, 1));
  if (axis.scale != Scale::linear) stride = std::ceil(axis.limits.size() / std::max(most, 1));
  std::vector<Tick> ticks;
  const double first = std::ceil(axis.limits.from / stride);
  for (int i = 0; i < most && (first + i) * stride <= axis.limits.to; ++i) {
    const double position = (first + i) * stride;
    ticks.push_back({position, label_at(position, axis.scale)});
  }
  return ticks;
}

Span steadied(Span shown, Span wanted) {
  const Span both{std::min(shown.from, wanted.from), std::max(shown.to, wanted.to)};
  return both.size() <= 1.6 * wanted.size() ? both : wanted;
}

}  // namespace monitor::gui
