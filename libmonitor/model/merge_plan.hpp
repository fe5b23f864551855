// Which tensors of which ranks make up each tensor of the whole model. It follows from their schemas alone.
#pragma once

#include "libmonitor/model/merge.hpp"

namespace monitor::model {

struct Holder {
  std::size_t part = 0;   // among the step's ranks
  std::size_t place = 0;  // in that rank's schema
};

// A set of elements, and the ranks that should hold the same values for it. Its owner comes first.
struct Piece {
  std::vector<Holder> holders;
  bool is_owned = false;
};

struct Assembly {
  TensorInfo whole;
  std::vector<Piece> pieces;  // none for an absent or empty tensor
  bool is_stacked = false;
  bool counts = true;  // false for a replica of what another rank owns under another name
};

// `is_complete` says that no rank is missing, so that a replica's owner is among them.
std::vector<Assembly> plan_merge(std::span<const RankStep> parts, bool is_complete);

}  // namespace monitor::model
