// What is kept of the tensors of a stretch of steps once their detail is gone: every metric's extremes, and
// the magnitudes pooled. Digests merge. A tensor is known by its key, which counts from 0 in each file.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/history/bytes.hpp"
#include "kernels/core/tensor_scan.hpp"

namespace monitor::history {

inline constexpr float kNone = std::numeric_limits<float>::quiet_NaN();

struct Stretch {
  std::uint64_t first_sequence = 0;
  std::uint64_t last_sequence = 0;
  std::int64_t min_step = 0;
  std::int64_t max_step = 0;
  std::uint64_t steps = 0;

  void take(const Stretch& later);
};

void fields(auto& io, Is<Stretch> auto& s) {
  io(s.first_sequence, s.last_sequence, s.min_step, s.max_step, s.steps);
}

// Of one node. Throws when they are damaged.
std::vector<Stretch> read_stretches(std::string_view bytes);

// Of one metric, by key. NaN where a tensor has no value.
struct Extremes {
  std::vector<float> min;
  std::vector<float> max;

  void grow(std::size_t keys);
  void take(const Extremes& other);
  void write(std::string& bytes) const;
  void read(std::string_view entry, std::size_t most_keys);

  // Quick, and may miss some.
  static bool is_all_zero(std::string_view entry);
};

// Where the fixed bins fall among the bins of Magnitudes, once they are divided by a loss scale.
class Unscaling {
 public:
  explicit Unscaling(double divisor);

  [[nodiscard]] double divisor() const { return divisor_; }
  [[nodiscard]] int bin_of(kernels::BinCount entry) const {
    return bins_[entry.bin() % kernels::kNegativeBin];
  }

 private:
  double divisor_;
  std::array<std::int16_t, kernels::kNegativeBin> bins_{};
};

// Counts of one tensor's finite elements. Bin k holds the magnitudes from 2^(k/2) to 2^((k+1)/2).
struct Magnitudes {
  static constexpr int kBinsInOctave = 2;

  float zeros = 0;
  int first_bin = 0;
  std::vector<float> counts;

  [[nodiscard]] int end_bin() const { return first_bin + static_cast<int>(counts.size()); }

  void clear();
  void take(const kernels::TensorScan& scan, const Unscaling& unscaling);
  void take(const Magnitudes& other);

 private:
  void cover(int first, int end);
};

// A stored count is within 6% of the true one, and never 0 unless that is.
void write_magnitudes(std::string& bytes, std::span<const Magnitudes> tensors);
Magnitudes read_magnitudes(std::string_view entry, std::size_t place);

// It is stored in parts, so that a query reads only what it shows: a part for each metric, and one for the
// magnitudes of each kKeysInPart tensors. A part holds one framed entry for each of several digests.
struct Digest {
  static constexpr std::size_t kFirstMagnitudesPart = 256;
  static constexpr std::size_t kKeysInPart = 32;

  Stretch stretch;
  std::vector<Extremes> metrics;
  std::vector<Magnitudes> magnitudes;

  void take(const Digest& later);

  // Adds an entry to each of `parts`, which hold `entries` so far.
  void write(std::vector<std::string>& parts, std::size_t entries) const;
  void read(const std::vector<std::string>& parts, std::size_t entry, std::size_t most_keys);
};

// The entries of a part, of which there must be `count`. A part that does not exist has empty ones.
std::vector<std::string_view> entries_of(std::string_view part, std::size_t count);

}  // namespace monitor::history
