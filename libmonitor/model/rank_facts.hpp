// What a step says about the ranks of a job. A run of one process has none of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/partial.hpp"

namespace monitor::model {

// In the record of one rank, whose totals are those of its local gradients where it has any, and otherwise of
// all that it holds. This is enough to merge a step whose detail is gone.
struct RankShare {
  std::optional<kernels::Totals>
      owned;                          // of the gradients that are no replicas; unknown if detail was dropped
  std::uint64_t held_non_finite = 0;  // in its gradients, replicas included
  bool is_local = false;              // the record's totals are those from before the all-reduce
  std::string device;                 // "cpu", or "GPU-" and the UUID; stored once, with the run
};

// The rank whose norm is furthest from the others'.
struct Outlier {
  std::int32_t rank = 0;
  double factor = 1;  // its norm over what the other ranks' suggest
};

// Replicas that should be equal and are not.
struct Mismatch {
  std::vector<std::int32_t> ranks;  // those that differ from the majority, or all where there is none
  std::string tensor;               // the first
  std::uint64_t tensor_count = 0;
};

// An element of a tensor, by its coordinates in the whole.
struct Spot {
  std::string tensor;
  std::vector<std::int64_t> coordinates;
};

// In a record that is merged from those of several ranks.
struct Coverage {
  std::int32_t world_size = 0;
  std::int32_t rank_count = 0;        // how many ranks the figures cover
  std::vector<std::int32_t> missing;  // expected here, and with no record of the step
  // The ranks to blame for non-finite values. Empty when all have them, and nothing shows where they began.
  std::vector<std::int32_t> damaged;
  bool is_origin = false;    // they had them before the all-reduce, or in their loss
  std::optional<Spot> spot;  // the first of them on the first of those ranks
  std::optional<Outlier> outlier;
  std::optional<Mismatch> mismatch;

  [[nodiscard]] bool is_complete() const { return rank_count == world_size; }
};

struct RankFacts {
  std::optional<RankShare> share;
  std::optional<Coverage> coverage;

  [[nodiscard]] bool is_complete() const { return !coverage || coverage->is_complete(); }
};

}  // namespace monitor::model
