#include "libmonitor/model/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace monitor::model {
namespace {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

// A normal distribution's standard deviation over its mean distance from the centre: the root of pi / 2.
constexpr double kSigmaPerSpread = std::numbers::pi * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
constexpr double kMostSpreads = 3;
// A figure that never varied must still be able to move, and a change of under 1% is no news.
constexpr double kLeastRelativeSpread = 0.01;
// The first values are taken at face value, since there is no spread yet to judge them by.
constexpr std::uint32_t kTrustedValues = 4;

constexpr double kLeavingFactor = 2;
constexpr double kLeavingDeviations = 5;

}  // namespace

double Baseline::least_spread() const {
  if (is_signed_ == 0) return kLeastRelativeSpread;
  return std::max(kLeastRelativeSpread * std::abs(centre_), std::numeric_limits<double>::min());
}

void Baseline::add(double value) {
  if (!std::isfinite(value) || (value == 0 && is_signed_ == 0)) return;
  if (value < 0 && is_signed_ == 0) {
    is_signed_ = 1;
    centre_ = count_ > 0 ? std::exp(centre_) : 0;
    spread_ *= centre_;
  }
  double distance = (is_signed_ != 0 ? value : std::log(value)) - centre_;
  if (!std::isfinite(distance)) return;
  if (count_ >= kTrustedValues) {
    const double most = kMostSpreads * std::max(spread_, least_spread());
    distance = std::clamp(distance, -most, most);
  }
  if (count_ < std::numeric_limits<std::uint32_t>::max()) ++count_;
  // While it is young it remembers the later half of its values, and so forgets a run's wild first steps.
  const double weight = 1.0 / std::min<double>((count_ + 1.0) / 2, window_);
  centre_ += weight * distance;
  if (count_ > 1) spread_ += weight * (std::abs(distance) - spread_);
}

double Baseline::usual() const {
  if (!is_ready()) return kNone;
  return is_signed_ != 0 ? centre_ : std::exp(centre_);
}

double Baseline::sigma() const {
  if (!is_ready()) return kNone;
  return kSigmaPerSpread * std::max(spread_, least_spread()) * (is_signed_ != 0 ? 1 : usual());
}

double Baseline::ratio(double value) const {
  if (is_signed_ != 0 && std::abs(centre_) <= kMostSpreads * spread_) return kNone;
  return value / usual();
}

double Baseline::deviations(double value) const {
  if (!is_ready()) return kNone;
  const double sigma = kSigmaPerSpread * std::max(spread_, least_spread());
  return ((is_signed_ != 0 ? value : std::log(std::max(value, 0.0))) - centre_) / sigma;
}

bool Baseline::is_left_by(double value) const {
  const double factor = ratio(value);
  if (factor < kLeavingFactor && factor > 1 / kLeavingFactor) return false;
  return std::abs(deviations(value)) > kLeavingDeviations;
}

}  // namespace monitor::model
