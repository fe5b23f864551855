// What is usual for a figure, learned from its own past in constant time and space.
//
// It is an exponentially weighted Huber estimate: a value counts for at most a few spreads, so a spike barely
// moves it, while a lasting new level becomes the usual one within a few windows. Norms and losses vary by
// factors, so it works on logarithms, until a negative value shows that the figure has none.
#pragma once

#include <cstdint>

namespace monitor::model {

// Plain data: its bytes are its state. Judge a value first and add it afterwards.
class Baseline {
 public:
  static constexpr std::uint32_t kDefaultWindow = 64;
  static constexpr std::uint32_t kFewestValues = 16;

  // `window` is about how many of the latest values it remembers.
  explicit Baseline(std::uint32_t window = kDefaultWindow) : window_(window) {}

  // NaN and infinities are left out. So is 0 among positive values: an idle step says nothing of the busy
  // ones.
  void add(double value);

  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] bool is_ready() const { return count_ >= kFewestValues; }

  // These four are NaN until it is ready.
  [[nodiscard]] double usual() const;
  // A robust standard deviation about the usual value, in the figure's own units.
  [[nodiscard]] double sigma() const;
  // The value over the usual one. Also NaN for a figure that hovers about 0.
  [[nodiscard]] double ratio(double value) const;
  // How many robust standard deviations the value lies above the usual one; negative below it.
  [[nodiscard]] double deviations(double value) const;

  // Whether the value has left the baseline, up or down: by a factor that matters, and far beyond the
  // figure's own noise. An infinity has, and NaN has not.
  [[nodiscard]] bool is_left_by(double value) const;

 private:
  [[nodiscard]] double least_spread() const;

  double centre_ = 0;
  double spread_ = 0;  // the mean distance from the centre
  std::uint32_t count_ = 0;
  std::uint32_t window_ : 31;
  std::uint32_t is_signed_ : 1 = 0;  // centre and spread are of the values, not of their logarithms
};

}  // namespace monitor::model
