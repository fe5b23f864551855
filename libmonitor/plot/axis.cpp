#include "libmonitor/plot/axis.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/core/formatted.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::plot {
namespace {

// Leaves room for the sums and differences of positions.
constexpr double kFarthest = 1e300;

// The size of a compressed end, beside the usual values.
constexpr double kCompressedShare = 0.3;

// The least of 1, 2, 5, 10, 20, ... and their tenths that is at least `least`.
double round_stride(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

// The positions of all but the outliers: those over five median deviations, and a factor of 4, from the
// median.
Span usual_positions(const Axis& axis, const std::vector<double>& values) {
  const double centre = axis.position(median(values));
  std::vector<double> deviations;
  deviations.reserve(values.size());
  for (const double value : values) deviations.push_back(std::abs(axis.position(value) - centre));
  const double reach = std::max(5 * median(std::move(deviations)), axis.position(4.001));

  Span usual{centre - axis.position(1.5), centre + axis.position(1.5)};
  for (const double value : values) {
    const double position = axis.position(value);
    if (std::abs(position - centre) > reach) continue;
    usual = {std::min(usual.from, position), std::max(usual.to, position)};
  }
  return {usual.from - usual.size() / 12, usual.to + usual.size() / 12};
}

void compress_outliers(Axis& axis, const std::vector<double>& values) {
  const Span usual = usual_positions(axis, values);
  const double below = usual.from - axis.position(axis.extremes.from);
  const double above = axis.position(axis.extremes.to) - usual.to;
  if (below > usual.size()) {
    axis.usual.from = usual.from;
    axis.factor_below = kCompressedShare * usual.size() / below;
  }
  if (above > usual.size()) {
    axis.usual.to = usual.to;
    axis.factor_above = kCompressedShare * usual.size() / above;
  }
}

std::string label_of(double value, Scale scale) {
  if (scale == Scale::octaves) return formatted("2^{}", std::lround(std::log2(value)));
  if (scale == Scale::linear || (value >= 1e-3 && value < 1e4)) return brief(value);
  const int exponent = static_cast<int>(std::floor(std::log10(value) + 0.02));  // 9.6e5 is shown as 1e6
  return formatted("{:.0f}e{}", std::pow(10, std::log10(value) - exponent), exponent);
}

// The multiples of `stride` within `span`.
std::vector<double> multiples(Span span, double stride, int most) {
  std::vector<double> found;
  const double first = std::ceil(span.from / stride);
  for (int i = 0; i < most && (first + i) * stride <= span.to; ++i) found.push_back((first + i) * stride);
  return found;
}

// Round values whose positions lie in `span`, at least `gap` apart.
std::vector<double> round_values(Scale scale, Span span, double gap, int most) {
  if (scale == Scale::linear) return multiples(span, round_stride(gap), most);
  std::vector<double> values;
  if (scale == Scale::decades && gap < 0.47) {
    for (const double power : multiples({span.from - 1, span.to}, 1, most + 1)) {
      for (const double factor : gap < 0.3 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0, 3.0}) {
        if (span.contains(power + std::log10(factor))) values.push_back(factor * std::pow(10, power));
      }
    }
    return values;
  }
  for (const double power : multiples(span, std::ceil(gap), most)) {
    values.push_back(std::pow(scale == Scale::decades ? 10 : 2, power));
  }
  return values;
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double Axis::position(double value) const {
  if (scale == Scale::linear) return std::clamp(value, -kFarthest, kFarthest);
  if (value <= 0) return limits.from;
  const double power = scale == Scale::decades ? std::log10(value) : std::log2(value);
  const double kept = std::clamp(power, usual.from, usual.to);
  return kept + (power - kept) * (power < kept ? factor_below : factor_above);
}

Axis axis_for(const std::vector<double>& values, Scale scale) {
  Axis axis{scale};
  if (values.empty()) return axis;
  axis.extremes = {std::ranges::min(values), std::ranges::max(values)};
  if (scale != Scale::linear) compress_outliers(axis, values);

  const Span span{axis.position(axis.extremes.from), axis.position(axis.extremes.to)};
  // A logarithmic axis must hold a round value, unless a compressed end gives it a tick.
  double least = axis.factor_below < 1 || axis.factor_above < 1 ? 0 : axis.position(5);
  if (scale == Scale::linear) least = span.to == 0 && span.from == 0 ? 1 : std::abs(span.to) / 100;
  const double room = std::max(span.size() / 10, (least - span.size()) / 2);
  axis.limits = {span.from - room, span.to + room};
  return axis;
}

std::vector<Tick> ticks_of(const Axis& axis, int most) {
  most = std::max(most, 1);
  const Span plain{std::max(axis.limits.from, axis.usual.from), std::min(axis.limits.to, axis.usual.to)};
  std::vector<double> values = round_values(axis.scale, plain, axis.limits.size() / most, most);
  if (axis.factor_below < 1) values.insert(values.begin(), axis.extremes.from);
  if (axis.factor_above < 1) values.push_back(axis.extremes.to);

  std::vector<Tick> ticks;
  for (const double value : values) {
    const bool exists = axis.scale == Scale::linear || (value > 0 && std::isfinite(value));
    if (exists) ticks.push_back({axis.position(value), label_of(value, axis.scale)});
  }
  return ticks;
}

Span steadied(Span shown, Span wanted) {
  const Span both{std::min(shown.from, wanted.from), std::max(shown.to, wanted.to)};
  return both.size() <= 1.6 * wanted.size() ? both : wanted;
}

}  // namespace monitor::plot
