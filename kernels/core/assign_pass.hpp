// What the back ends are given of an evaluation. For each tile they decode the tensors that are read into
// their slots, then compute and store each assignment in turn. So a tensor is read once, however often it is
// named.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/core/jobs.hpp"

namespace monitor::kernels {

inline constexpr int kMaxAssignments = 16;
inline constexpr int kMaxSources = 96;  // times that the right-hand sides name a tensor
inline constexpr int kMaxScalars = 64;

// Which of the names stand for the same tensor is known only at run time.
struct Routing {
  std::array<std::uint8_t, kMaxAssignments> targets{};  // the slot of each assignment
  std::array<std::uint8_t, kMaxSources> sources{};      // the slot of each of the formulas' tensors
  std::uint16_t loaded = 0;      // a bit for each slot that is read before it is written
  std::uint16_t read_again = 0;  // a bit for each assignment whose stored value a later one reads
  std::uint8_t slots = 0;
  bool wide = false;  // a tensor is float64, and so is the arithmetic

  bool operator==(const Routing&) const = default;
};

// The members of the lists that share a routing.
struct AssignPass {
  Routing routing;
  JobList jobs;
};

}  // namespace monitor::kernels
