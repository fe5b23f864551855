// The first four moments in float64: as power sums, which are cheap to add to, and in central form, which
// merges without cancellation.
#pragma once

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

// mK is the sum of (x - mean)^K.
struct Moments {
  double count = 0;
  double mean = 0;
  double m2 = 0;
  double m3 = 0;
  double m4 = 0;

  [[nodiscard]] MONITOR_HD double sum_of_squares() const { return m2 + count * mean * mean; }

  bool operator==(const Moments&) const = default;
};

// sK is the sum of (x - origin)^K. An origin within the range of the values keeps the sums small when the
// mean dwarfs the spread.
struct PowerSums {
  double origin = 0;
  double count = 0;
  double s1 = 0;
  double s2 = 0;
  double s3 = 0;
  double s4 = 0;

  // Restates the sums about another origin: the binomial theorem, in Horner's form.
  MONITOR_HD void move_origin(double to) {
    const double d = origin - to;
    origin = to;
    s4 += d * (4 * s3 + d * (6 * s2 + d * (4 * s1 + d * count)));
    s3 += d * (3 * s2 + d * (3 * s1 + d * count));
    s2 += d * (2 * s1 + d * count);
    s1 += d * count;
  }

  MONITOR_HD void add(PowerSums other) {
    if (count == 0) origin = other.origin;
    if (other.origin != origin) other.move_origin(origin);
    add_aligned(other);
  }

  // `other` must have our origin.
  MONITOR_HD void add_aligned(const PowerSums& other) {
    count += other.count;
    s1 += other.s1;
    s2 += other.s2;
    s3 += other.s3;
    s4 += other.s4;
  }

  [[nodiscard]] MONITOR_HD Moments central() const {
    if (count == 0) return {};
    PowerSums centred = *this;
    centred.origin = 0;  // moves by the exact offset of the mean, which origin + offset would round
    const double offset = s1 / count;
    centred.move_origin(offset);
    return {count, origin + offset, centred.s2 > 0 ? centred.s2 : 0, centred.s3,
            centred.s4 > 0 ? centred.s4 : 0};
  }
};

// The moments of two disjoint sets together.
MONITOR_HD inline Moments merge(const Moments& a, const Moments& b) {
  if (b.count == 0) return a;
  if (a.count == 0) return b;
  const double count = a.count + b.count;
  const double apart = (b.mean - a.mean) / count;
  PowerSums left{-apart * b.count, a.count, 0, a.m2, a.m3, a.m4};
  PowerSums right{apart * a.count, b.count, 0, b.m2, b.m3, b.m4};
  const double mean = a.count >= b.count ? a.mean - left.origin : b.mean - right.origin;
  left.move_origin(0);
  right.move_origin(0);
  return {count, mean, left.s2 + right.s2, left.s3 + right.s3, left.s4 + right.s4};
}

}  // namespace monitor::kernels
