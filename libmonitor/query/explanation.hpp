// The story of a run or of one step. docs/explain.md says how it is found. Figures are unscaled.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libmonitor/model/damage.hpp"
#include "libmonitor/model/names.hpp"
#include "libmonitor/model/range.hpp"

namespace monitor::query {

// `unknown` is for want of data, and `overflow` for what a lower loss scale may cure. `spike` passed, and
// `divergence` did not. `alert` is for a rule that fired while the norms were usual.
enum class Finding : std::uint8_t {
  healthy,
  unknown,
  overflow,
  non_finite,
  spike,
  divergence,
  dead,
  missing,
  alert
};

constexpr auto names_of(Finding) {
  return std::array{"healthy",    "unknown", "overflow", "non_finite", "spike",
                    "divergence", "dead",    "missing",  "alert"};
}

enum class Change : std::uint8_t { non_finite, rose, fell, missing };

constexpr auto names_of(Change) { return std::array{"non_finite", "rose", "fell", "missing"}; }

// A tensor that left its baseline.
struct Departure {
  std::string tensor;
  std::int64_t step = 0;
  Change change = Change::rose;
  std::optional<double> l2_norm;   // at that step
  std::optional<double> baseline;  // its usual norm before
  std::optional<Change> stays;     // how it is still away at the end of the story, if it is
};

// The gradients as they would be in a narrow format at a loss scale. Shares are of the finite non-zero ones.
struct RangeRow {
  std::int64_t step = 0;
  std::string format;
  double scale = 1;
  std::optional<double> headroom;  // in doublings
  std::optional<double> underflow;
  std::optional<double> subnormal;
  std::optional<double> overflow;
};

inline RangeRow range_row(std::int64_t step, kernels::DType format, double scale,
                          const model::RangeTally& tally) {
  return {step,
          std::string(name_of(format)),
          scale,
          tally.headroom(),
          tally.underflow(),
          tally.subnormal(),
          tally.overflow()};
}

struct Section {
  std::string title;
  std::vector<std::string> lines;  // each a paragraph or an item; they quote the user's names as they are
};

// `headline` and `sections` are the whole story for people. The other fields have its facts for programs.
struct Explanation {
  std::string run;  // the id
  std::int32_t attempt = 0;
  Finding finding = Finding::unknown;
  std::string headline;
  std::optional<std::int64_t> step;        // the one asked for, or else where the trouble began
  std::optional<std::int64_t> first_step;  // of the trouble
  std::optional<std::int64_t> last_healthy_step;
  std::vector<Departure> departures;  // earliest first, and within a step the furthest first
  std::optional<std::int64_t> damage_step;
  std::vector<model::Damage> damage;
  std::vector<RangeRow> range;
  std::vector<Section> sections;
};

}  // namespace monitor::query
