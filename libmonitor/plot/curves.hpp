// From a run's buckets to what the plots over the step axis draw.
#pragma once

#include <vector>

#include "libmonitor/plot/axis.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::plot {

enum class Metric : std::uint8_t { loss, grad_norm, loss_scale };

// The worst that happened in a bucket, mildest first. `missing` steps were lost, had no gradient or lack
// some rank.
enum class Health : std::uint8_t { finite, skipped, missing, non_finite };

Health health_of(const query::Bucket& bucket);

const std::optional<query::Extent>& extent_of(const query::Bucket& bucket, Metric metric);
std::uint64_t non_finite_steps(const query::Bucket& bucket, Metric metric);

struct Points {
  std::vector<double> steps;
  std::vector<double> positions;  // on the curve's axis
};

inline void append(Points& points, double step, double position) {
  points.steps.push_back(step);
  points.positions.push_back(position);
}

struct Curve {
  Axis axis;
  Points line;   // through each bucket's least and greatest value; a NaN breaks it where values are missing
  Points other;  // of an overlaid run
  std::vector<double> non_finite;  // steps
};

// The axis fits the values within `span`.
Curve curve_of(const query::Series& series, Metric metric, Span span, const query::Series* other = nullptr);

double middle_of(const query::Bucket& bucket);

// The bucket nearest to a place on the step axis, or null when there is none.
const query::Bucket* bucket_near(const query::Series& series, double step);

// Rounds a place on the step axis, however far out it is.
std::int64_t to_step(double place);

}  // namespace monitor::plot
