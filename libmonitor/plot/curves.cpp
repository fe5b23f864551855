#include "libmonitor/plot/curves.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace monitor::plot {
namespace {

// Past this ratio of greatest to least, a linear axis would flatten a loss's healthy part.
constexpr double kLinearRatio = 20;

void add_values_in_sight(const query::Series& series, Metric metric, Span span, std::vector<double>& values) {
  for (const query::Bucket& bucket : series.buckets) {
    const auto& extent = extent_of(bucket, metric);
    const bool in_sight = static_cast<double>(bucket.last_step) >= span.from &&
                          static_cast<double>(bucket.first_step) <= span.to;
    if (extent && in_sight) values.insert(values.end(), {extent->min, extent->max});
  }
}

Axis axis_of(const std::vector<double>& values, Metric metric) {
  if (values.empty()) return {};
  const auto [least, greatest] = std::ranges::minmax(values);
  if (least < 0 || greatest == 0 || (metric == Metric::loss && least == 0))
    return axis_for(values, Scale::linear);
  // A logarithmic axis has no place for 0, and shows it at its floor. That is worth it only for a wide range.
  std::vector<double> positive = values;
  std::erase(positive, 0);
  const bool is_narrow = greatest / kLinearRatio < std::ranges::min(positive);
  if (is_narrow && (metric == Metric::loss || (metric == Metric::grad_norm && least == 0))) {
    return axis_for(values, Scale::linear);
  }
  return axis_for(positive, metric == Metric::loss_scale ? Scale::octaves : Scale::decades);
}

Points line_of(const query::Series& series, Metric metric, const Axis& axis) {
  Points line;
  for (const query::Bucket& bucket : series.buckets) {
    const double step = middle_of(bucket);
    if (const auto& extent = extent_of(bucket, metric)) {
      double first = axis.position(extent->min);
      double second = axis.position(extent->max);
      if (!line.positions.empty() && line.positions.back() > (first + second) / 2) std::swap(first, second);
      append(line, step, first);
      if (second != first) append(line, step, second);
    } else if (non_finite_steps(bucket, metric) > 0 || bucket.gap_steps > 0 ||
               (metric == Metric::grad_norm && bucket.absent_steps > 0)) {
      append(line, step, std::numeric_limits<double>::quiet_NaN());
    }
  }
  return line;
}

}  // namespace

Health health_of(const query::Bucket& bucket) {
  // A skipped overflow is loss scaling at work. One that was applied, or a non-finite loss, is damage.
  if (bucket.non_finite_loss_steps > 0 || bucket.non_finite_steps > bucket.skipped_steps) {
    return Health::non_finite;
  }
  if (bucket.gap_steps > 0 || bucket.absent_steps > 0 || bucket.incomplete_steps > 0) return Health::missing;
  return bucket.skipped_steps > 0 ? Health::skipped : Health::finite;
}

const std::optional<query::Extent>& extent_of(const query::Bucket& bucket, Metric metric) {
  if (metric == Metric::loss) return bucket.loss;
  return metric == Metric::grad_norm ? bucket.grad_norm : bucket.loss_scale;
}

std::uint64_t non_finite_steps(const query::Bucket& bucket, Metric metric) {
  if (metric == Metric::loss) return bucket.non_finite_loss_steps;
  return metric == Metric::grad_norm ? bucket.non_finite_steps : 0;
}

Curve curve_of(const query::Series& series, Metric metric, Span span, const query::Series* other) {
  std::vector<double> values;
  add_values_in_sight(series, metric, span, values);
  if (other != nullptr) add_values_in_sight(*other, metric, span, values);
  Curve curve{.axis = axis_of(values, metric)};
  curve.line = line_of(series, metric, curve.axis);
  if (other != nullptr) curve.other = line_of(*other, metric, curve.axis);
  for (const query::Bucket& bucket : series.buckets) {
    if (non_finite_steps(bucket, metric) > 0) curve.non_finite.push_back(middle_of(bucket));
  }
  return curve;
}

double middle_of(const query::Bucket& bucket) {
  return (static_cast<double>(bucket.first_step) + static_cast<double>(bucket.last_step)) / 2;
}

const query::Bucket* bucket_near(const query::Series& series, double step) {
  const auto& buckets = series.buckets;
  if (buckets.empty()) return nullptr;
  const auto above = std::ranges::lower_bound(buckets, step, {}, middle_of);
  if (above == buckets.begin()) return &*above;
  const auto below = std::prev(above);
  return above == buckets.end() || step - middle_of(*below) < middle_of(*above) - step ? &*below : &*above;
}

std::int64_t to_step(double place) {
  if (place >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return std::llround(std::max(place, -0x1p63));
}

}  // namespace monitor::plot
