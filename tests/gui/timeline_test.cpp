#include "libmonitor/plot/curves.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <limits>

namespace monitor::plot {
namespace {

// One bucket a step, with each value as both its loss and its norm.
query::Series series_of(const std::vector<double>& values) {
  query::Series series;
  for (const double value : values) {
    const auto step = std::ssize(series.buckets);
    query::Bucket bucket{.first_step = step, .last_step = step, .steps = 1};
    if (std::isfinite(value)) {
      bucket.loss = bucket.grad_norm = query::Extent{value, value};
    } else {
      bucket.non_finite_steps = bucket.non_finite_loss_steps = 1;
    }
    series.buckets.push_back(bucket);
  }
  return series;
}

TEST_CASE("a figure of both signs, such as a tensor's mean, keeps its negative values apart") {
  const Curve curve = curve_of(series_of({-3, -1, 2}), Metric::grad_norm, {0, 2});
  CHECK(curve.line.positions == std::vector<double>{-3, -1, 2});
}

TEST_CASE("a figure that reaches 0 is logarithmic only when its other values span decades") {
  CHECK(curve_of(series_of({0, 1, 3}), Metric::grad_norm, {0, 2}).axis.scale == Scale::linear);
  CHECK(curve_of(series_of({0, 1, 3e6}), Metric::grad_norm, {0, 2}).axis.scale == Scale::decades);
}

TEST_CASE("a NaN in a series is marked, breaks the line and leaves the axis alone", "[gui]") {
  const Curve curve = curve_of(series_of({0, 1, NAN, 4, 5}), Metric::loss, {0, 4});
  CHECK(curve.axis.scale == Scale::linear);
  CHECK(Span{-1, 0}.contains(curve.axis.limits.from));
  CHECK(Span{5, 6}.contains(curve.axis.limits.to));
  CHECK(curve.non_finite == std::vector<double>{2});
  REQUIRE(curve.line.steps == std::vector<double>{0, 1, 2, 3, 4});
  CHECK(std::isnan(curve.line.positions[2]));
}

TEST_CASE("the line of a wide bucket reaches its least and greatest value", "[gui]") {
  query::Series series{.width = 64};
  series.buckets.push_back({.first_step = 0, .last_step = 63, .steps = 64, .grad_norm = {{0.1, 1000}}});
  const Curve curve = curve_of(series, Metric::grad_norm, {0, 63});
  CHECK(curve.line.positions == std::vector<double>{-1, 3});
}

TEST_CASE("a lost step breaks the line, and a loss that was not logged does not", "[gui]") {
  query::Series series = series_of({1, 2, 3});
  series.buckets[1].loss.reset();
  CHECK(curve_of(series, Metric::loss, {0, 2}).line.positions == std::vector<double>{1, 3});
  series.buckets[1].gap_steps = 1;
  CHECK(std::isnan(curve_of(series, Metric::loss, {0, 2}).line.positions.at(1)));
}

TEST_CASE("the loss axis turns logarithmic only while a divergence is in sight", "[gui]") {
  const query::Series series = series_of({4, 3, 2, 1e6});
  CHECK(curve_of(series, Metric::loss, {0, 3}).axis.scale == Scale::decades);
  const Axis before = curve_of(series, Metric::loss, {0, 2}).axis;
  CHECK(before.scale == Scale::linear);
  CHECK(before.limits.to < 5);
}

TEST_CASE("a divergence stays in sight and leaves the healthy steps most of the axis", "[gui]") {
  const Curve curve = curve_of(series_of({6, 5, 4, 3, 2.5, 2, 2, 2, 1e5, 2e21}), Metric::loss, {0, 9});
  const Axis& axis = curve.axis;
  CHECK((axis.position(6) - axis.position(2)) / axis.limits.size() > 0.5);
  CHECK(axis.position(6) < axis.position(1e5));
  CHECK(axis.position(1e5) < axis.position(2e21));
  CHECK(axis.limits.contains(axis.position(2e21)));
  CHECK(ticks_of(axis, 6).back().label == "2e21");
}

TEST_CASE("every finite series lies within an axis that has ticks", "[gui]") {
  constexpr double kMax = std::numeric_limits<double>::max();
  const auto values = GENERATE(std::vector<double>{0}, std::vector<double>{3, 3}, std::vector<double>{-3, -3},
                               std::vector<double>{0, 1e-30, 1}, std::vector<double>{5e-324, kMax},
                               std::vector<double>{-kMax, kMax}, std::vector<double>{1e16, 1e16 + 2});
  const Metric metric = GENERATE(Metric::loss, Metric::grad_norm);
  CAPTURE(values, metric);
  const Curve curve = curve_of(series_of(values), metric, {0, 9});
  CHECK(std::isnormal(curve.axis.limits.size()));
  for (const double position : curve.line.positions) CHECK(curve.axis.limits.contains(position));
  const std::vector<Tick> ticks = ticks_of(curve.axis, 5);
  CHECK(Span{1, 7}.contains(ticks.size()));
  for (const Tick& tick : ticks) CHECK(curve.axis.limits.contains(tick.position));
}

TEST_CASE("no step that was lost, empty or damaged looks healthy", "[gui]") {
  CHECK(health_of({.steps = 8}) == Health::finite);
  CHECK(health_of({.steps = 8, .non_finite_steps = 2, .skipped_steps = 2}) == Health::skipped);
  CHECK(health_of({.steps = 8, .non_finite_steps = 2, .skipped_steps = 1}) == Health::non_finite);
  CHECK(health_of({.steps = 8, .non_finite_loss_steps = 1}) == Health::non_finite);
  CHECK(health_of({.steps = 8, .absent_steps = 1}) == Health::missing);
  CHECK(health_of({.gap_steps = 3}) == Health::missing);
}

TEST_CASE("a live axis keeps still under small changes and follows large ones", "[gui]") {
  CHECK(steadied({-8, -1}, {-7, -1}) == Span{-8, -1});
  CHECK(steadied({-7, -1}, {-8, -2}) == Span{-8, -1});
  CHECK(steadied({-8, -1}, {-2, 3}) == Span{-2, 3});
}

}  // namespace
}  // namespace monitor::plot
