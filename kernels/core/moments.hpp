// The first four moments in float64, as sums of powers. Two things keep them right for any finite values:
// an origin near the values, since the mean may dwarf the spread, and a unit near their size, since the
// fourth power of a float64 may not be one.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/core/host_device.hpp"

namespace monitor::kernels {

// sK is the sum of (x - origin)^K.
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

  // Keeps our origin, which may cost a factor of `count` in accuracy. Sums of float32 values can afford it.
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

  // The sum of (x - point).
  [[nodiscard]] MONITOR_HD double pull_from(double point) const { return s1 + count * (origin - point); }

  // The sums of (x - mean)^K. They move by the exact offset of the mean, which origin + offset would round.
  [[nodiscard]] MONITOR_HD PowerSums central() const {
    PowerSums sums = *this;
    sums.origin = 0;
    sums.move_origin(s1 / count);
    return {origin + sums.origin, count, 0, sums.s2 < 0 ? 0 : sums.s2, sums.s3, sums.s4 < 0 ? 0 : sums.s4};
  }

  bool operator==(const PowerSums&) const = default;
};

// The power of two in which to count values up to this finite magnitude. It is 1 for all of float32.
MONITOR_HD inline double unit_for(double largest) {
  if (largest == 0 || (largest >= 0x1p-150 && largest <= 0x1p130)) return 1;
  const double bounded = largest < 0x1p-1022 ? 0x1p-1022 : largest > 0x1p1022 ? 0x1p1022 : largest;
  return __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, bounded) >> 52 << 52);
}

MONITOR_HD inline double inverse_of_unit(double unit) {
  return __builtin_bit_cast(double, (std::uint64_t{2046} << 52) - __builtin_bit_cast(std::uint64_t, unit));
}

// A sum of squares.
struct Squares {
  double sum = 0;  // of (x / unit)^2
  double unit = 1;

  // Of the values divided by `scale`.
  [[nodiscard]] MONITOR_HD double norm(double scale = 1) const { return std::sqrt(sum) / scale * unit; }

  bool operator==(const Squares&) const = default;
};

MONITOR_HD inline Squares merge(const Squares& a, const Squares& b) {
  if (a.sum == 0) return b;
  if (b.sum == 0) return a;
  const Squares& large = a.unit < b.unit ? b : a;
  const Squares& small = a.unit < b.unit ? a : b;
  const double ratio = small.unit * inverse_of_unit(large.unit);
  return {large.sum + small.sum * ratio * ratio, large.unit};
}

// The figures are those of the values divided by `scale`. One that does not exist is NaN.
struct Moments {
  PowerSums sums;  // of x / unit
  double unit = 1;

  [[nodiscard]] MONITOR_HD double count() const { return sums.count; }

  [[nodiscard]] MONITOR_HD double mean(double scale = 1) const {
    return sums.central().origin / scale * unit;
  }

  // `correction` is taken off the count: 0 for a population, 1 for a sample.
  [[nodiscard]] MONITOR_HD double variance(double correction = 0, double scale = 1) const {
    return variance_in_units(correction) / scale / scale * unit * unit;
  }
  [[nodiscard]] MONITOR_HD double deviation(double correction = 0, double scale = 1) const {
    return std::sqrt(variance_in_units(correction)) / scale * unit;
  }

  [[nodiscard]] MONITOR_HD double skewness() const {
    const PowerSums central = sums.central();
    return central.s2 > 0 ? central.s3 / central.s2 / std::sqrt(central.s2 / central.count) : NAN;
  }

  // The excess over a normal distribution's.
  [[nodiscard]] MONITOR_HD double kurtosis() const {
    const PowerSums central = sums.central();
    return central.s2 > 0 ? central.s4 / central.s2 / (central.s2 / central.count) - 3 : NAN;
  }

  [[nodiscard]] MONITOR_HD Squares squares() const {
    return {sums.s2 + sums.origin * (2 * sums.s1 + sums.origin * sums.count), unit};
  }

  // Zeros fit any unit, so they must not force theirs on tiny values: for them it gives 0.
  [[nodiscard]] MONITOR_HD double least_unit() const { return sums.origin == 0 && sums.s2 == 0 ? 0 : unit; }

  // `to` is at least least_unit(). What underflows is negligible beside the values that asked for it.
  MONITOR_HD void change_unit(double to) {
    const double r = unit * inverse_of_unit(to);
    sums = {sums.origin * r, sums.count,          sums.s1 * r,
            sums.s2 * r * r, sums.s3 * r * r * r, sums.s4 * r * r * r * r};
    unit = to;
  }

  bool operator==(const Moments&) const = default;

 private:
  [[nodiscard]] MONITOR_HD double variance_in_units(double correction) const {
    return sums.central().s2 / (sums.count > correction ? sums.count - correction : 0);
  }
};

// Two disjoint sets together, about the float64 nearest to their mean, so that nothing cancels.
MONITOR_HD inline Moments merge(Moments a, Moments b) {
  if (b.count() == 0) return a;
  if (a.count() == 0) return b;
  if (a.unit != b.unit) {
    if (a.least_unit() < b.least_unit()) {
      a.change_unit(b.unit);
    } else {
      b.change_unit(a.unit);
    }
  }
  const double mean = a.sums.origin + (a.sums.s1 + b.sums.pull_from(a.sums.origin)) / (a.count() + b.count());
  a.sums.move_origin(mean);
  b.sums.move_origin(mean);
  a.sums.add_aligned(b.sums);
  return a;
}

}  // namespace monitor::kernels
