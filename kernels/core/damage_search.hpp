// How a suspect is searched: one reduction along each of up to three axes, into a pool of cells.
#pragma once

#include <cmath>

#include "kernels/core/damage_screen.hpp"
#include "kernels/core/element.hpp"
#include "kernels/core/walk.hpp"

namespace monitor::kernels {

inline constexpr std::uint32_t kSearchCells = 1U << 19;  // for all the axes of a step
inline constexpr std::uint32_t kMaxAxisCells = kSearchCells / 2;

// The first, second and last of a tensor's axes that are longer than 1.
struct Outline {
  std::array<std::uint32_t, kDamageAxes> lengths{};
  std::array<std::uint8_t, kDamageAxes> axes{};
  std::uint8_t axis_count = 0;

  static Outline of(const Layout& layout) {
    Outline outline;
    for (int axis = 0; axis < layout.rank; ++axis) {
      if (layout.shape[axis] < 2) continue;
      if (outline.axis_count < kDamageAxes) ++outline.axis_count;
      outline.lengths[outline.axis_count - 1] = layout.shape[axis];
      outline.axes[outline.axis_count - 1] = axis;
    }
    return outline;
  }

  bool operator==(const Outline&) const = default;
};

// One axis, with the tensor seen as [outer, length, inner].
struct AxisSearch {
  std::uint32_t axis;
  std::uint32_t length;
  std::uint32_t inner;
  std::uint32_t shift;
  std::uint32_t first_cell;

  [[nodiscard]] MONITOR_HD std::uint32_t cell_count() const { return ((length - 1) >> shift) + 1; }
  [[nodiscard]] MONITOR_HD std::uint32_t cell_of(std::uint32_t slice) const {
    return first_cell + (slice >> shift);
  }
};

struct TensorSearch {
  std::uint32_t place;
  std::uint32_t count;
  std::uint32_t non_finite_count;
  std::uint32_t axis_count;
  double factor;  // brings the norm to about 2^30, so that the squares add up within 64 bits
  std::array<AxisSearch, kDamageAxes> axes;

  template <DType kType>
  [[nodiscard]] MONITOR_HD std::uint64_t weight_of(typename Element<kType>::Bits bits) const {
    using E = Element<kType>;
    if (non_finite_count > 0) return (bits & E::kMagnitude) >= E::kFirstNonFinite ? 1 : 0;
    const double value = E::decode(bits) * factor;
    // A worker that has lost the step may meet other values than it scanned.
    return static_cast<std::int64_t>(value * value < 0x1p62 ? value * value : 0x1p62);
  }

  // With no slices yet.
  [[nodiscard]] MONITOR_HD TensorDamage result() const {
    TensorDamage damage{place, axis_count, non_finite_count};
    for (std::uint32_t axis = 0; axis < axis_count; ++axis)
      damage.axes[axis] = {axes[axis].axis, axes[axis].shift};
    return damage;
  }
};

// The suspects that fit the step's cells and elements.
struct StepSearch {
  std::array<TensorSearch, kMaxDamaged> tensors;
  std::uint32_t tensor_count = 0;
  std::uint32_t cell_count = 0;
  std::uint32_t element_count = 0;

  MONITOR_HD void admit(std::uint32_t place, const Suspect& suspect, const Outline& outline) {
    if (outline.axis_count == 0 || suspect.count == 0 || suspect.count > kMaxSearchedElements - element_count)
      return;
    TensorSearch& tensor = tensors[tensor_count];
    tensor = {place, static_cast<std::uint32_t>(suspect.count),
              static_cast<std::uint32_t>(suspect.non_finite_count), outline.axis_count};
    if (tensor.non_finite_count == 0) {
      int exponent = 0;
      std::frexp(suspect.squares.norm(), &exponent);
      tensor.factor = std::ldexp(1.0, 30 - exponent);
    }
    std::uint32_t cells = cell_count;
    std::uint32_t inner = tensor.count;
    for (std::uint32_t slot = 0; slot < tensor.axis_count; ++slot) {
      const std::uint32_t length = outline.lengths[slot];
      inner = slot + 1 < tensor.axis_count ? inner / length : 1;
      AxisSearch& axis = tensor.axes[slot];
      axis = {outline.axes[slot], length, inner, 0, cells};
      while (axis.cell_count() > kMaxAxisCells) ++axis.shift;
      cells += axis.cell_count();
    }
    if (cells > kSearchCells) return;
    ++tensor_count;
    cell_count = cells;
    element_count += tensor.count;
  }
};

// An axis's reduction as independent pieces, one for each thread of a GPU. A piece is up to 128 elements of
// one slice. Neighbouring pieces read neighbouring elements: of one slice where it has long runs, and else of
// neighbouring slices.
class Pieces {
 public:
  MONITOR_HD Pieces(const TensorSearch& tensor, const AxisSearch& axis)
      : tensor_(tensor),
        axis_(axis),
        slice_elements_(tensor.count / axis.length),
        lanes_(axis.inner >= kLanes ? kLanes : 1) {}

  [[nodiscard]] MONITOR_HD std::uint32_t count() const {
    return divide_up(slice_elements_, lanes_ * kPieceElements) * axis_.length * lanes_;
  }

  [[nodiscard]] MONITOR_HD std::uint32_t cell_of(std::uint32_t piece) const {
    return axis_.cell_of(slice_of(piece));
  }

  // `walk` is null for a contiguous tensor.
  template <DType kType>
  [[nodiscard]] MONITOR_HD std::uint64_t weight_of(std::uint32_t piece, const void* data,
                                                   const IndexedWalk* walk) const {
    using Bits = typename Element<kType>::Bits;
    const std::uint32_t begin = piece / lanes_ / axis_.length * lanes_ * kPieceElements;
    const std::uint32_t end = std::min(begin + lanes_ * kPieceElements, slice_elements_);
    const std::uint32_t start = slice_of(piece) * axis_.inner;
    std::uint64_t weight = 0;
    for (std::uint32_t next = begin + piece % lanes_; next < end;) {
      std::array<Bits, kInFlight> batch{};  // a zero weighs nothing
      for (Bits& bits : batch) {
        const std::uint32_t index =
            start + next / axis_.inner * axis_.inner * axis_.length + next % axis_.inner;
        if (next < end)
          bits = static_cast<const Bits*>(data)[walk != nullptr ? offset_of(index, *walk) : index];
        next += lanes_;
      }
      for (const Bits bits : batch) weight += tensor_.weight_of<kType>(bits);
    }
    return weight;
  }

 private:
  static constexpr std::uint32_t kLanes = 32;
  static constexpr std::uint32_t kPieceElements = 128;
  static constexpr std::uint32_t kInFlight = 4;

  [[nodiscard]] MONITOR_HD std::uint32_t slice_of(std::uint32_t piece) const {
    return piece / lanes_ % axis_.length;
  }

  MONITOR_HD static std::int64_t offset_of(std::uint32_t index, const IndexedWalk& walk) {
    std::int64_t offset = 0;
    MONITOR_ROLLED
    for (int place = 0; place < walk.rank; ++place) {
      const IndexedWalk::Axis& axis = walk.axes[place];
      const std::uint32_t steps = index / static_cast<std::uint32_t>(axis.strides[kIndex]);
      offset += static_cast<std::int64_t>(axis.length.divide(steps).remainder) * axis.strides[kOffset];
    }
    return offset;
  }

  const TensorSearch tensor_;
  const AxisSearch axis_;
  const std::uint32_t slice_elements_;
  const std::uint32_t lanes_;
};

}  // namespace monitor::kernels
