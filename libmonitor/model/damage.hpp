// Which rows or channels of a tensor hold its non-finite elements, or else a sudden rise of its norm.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace monitor::model {

struct DamagedSlice {
  std::int64_t index = 0;  // along the axis
  double share = 0;        // of the non-finite elements, or else of the squared norm

  bool operator==(const DamagedSlice&) const = default;
};

// For a shard, indices are those of the whole tensor, while length and shares cover the shard.
struct DamagedAxis {
  std::int64_t axis = 0;
  std::int64_t length = 0;
  std::int64_t width = 1;     // of a slice; above 1 only on a very long axis
  std::int64_t affected = 0;  // slices that have any share...
  std::int64_t first = 0;     // ...and the lowest and highest index in them
  std::int64_t last = 0;
  std::vector<DamagedSlice> worst;  // largest share first

  bool operator==(const DamagedAxis&) const = default;
};

struct Damage {
  std::string tensor;
  std::vector<std::int64_t> shape;
  std::uint64_t non_finite_count = 0;
  std::vector<DamagedAxis> axes;

  bool operator==(const Damage&) const = default;
};

// Such as "row 17 of 256; every column", or "row 3 of 64 holds 98% of the squared norm".
std::string describe_place(const Damage& damage);

// Whether it keeps to a few slices of some axis.
bool is_concentrated(const Damage& damage);

}  // namespace monitor::model
