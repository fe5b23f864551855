#include "libmonitor/model/damage.hpp"

#include <algorithm>
#include <span>

#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::model {
namespace {

std::string noun_for(const Damage& damage, const DamagedAxis& axis) {
  if (damage.shape.size() == 1) return "element";
  if (axis.axis == 0) return "row";
  if (damage.shape.size() == 2) return "column";
  return axis.axis == 1 ? "channel" : formatted("axis-{} position", axis.axis);
}

std::int64_t slice_count(const DamagedAxis& axis) { return (axis.length + axis.width - 1) / axis.width; }

// "row 3", "rows 3, 5 and 9".
std::string name_slices(const std::string& noun, const DamagedAxis& axis,
                        std::span<const DamagedSlice> given) {
  std::vector slices(given.begin(), given.end());
  std::ranges::sort(slices, {}, &DamagedSlice::index);
  std::vector<std::string> names;
  names.reserve(slices.size());
  for (const DamagedSlice& slice : slices) {
    const std::int64_t last = std::min(slice.index + axis.width - 1, axis.last);
    names.push_back(std::to_string(slice.index) + (axis.width > 1 ? "-" + std::to_string(last) : ""));
  }
  return noun + (slices.size() > 1 || axis.width > 1 ? "s " : " ") + listed(names);
}

std::string non_finite_place(const std::string& noun, const DamagedAxis& axis) {
  if (axis.affected == slice_count(axis))
    return (axis.width > 1 ? "the whole range of " + noun + "s" : "every " + noun);
  const bool is_run = axis.affected == (axis.last - axis.first) / axis.width + 1;
  if (is_run && axis.affected > 2)
    return formatted("{}s {} to {} of {}", noun, axis.first, axis.last, axis.length);
  if (axis.affected <= std::ssize(axis.worst)) {
    return formatted("{} of {}", name_slices(noun, axis, axis.worst), axis.length);
  }
  if (axis.width > 1)
    return formatted("{}s between {} and {} of {}", noun, axis.first, axis.last, axis.length);
  return formatted("{} of {} {}s between {} and {}", axis.affected, axis.length, noun, axis.first, axis.last);
}

// The fewest slices that hold most of the squared norm, if they are a small part of the axis.
std::span<const DamagedSlice> dominant_slices(const DamagedAxis& axis, double& share) {
  constexpr double kMost = 0.5;
  constexpr double kWorthNaming = 0.05;
  constexpr double kSmallPart = 24;
  const auto slices = static_cast<double>(slice_count(axis));
  share = 0;
  std::size_t count = 0;
  for (const DamagedSlice& slice : axis.worst) {
    if (share >= kMost && slice.share < kWorthNaming) break;
    if (count > 0 && kSmallPart * static_cast<double>(count + 1) > slices) break;
    share += slice.share;
    ++count;
  }
  return std::span(axis.worst).first(share >= std::max(kMost, 6 / slices) ? count : 0);
}

}  // namespace

std::string describe_place(const Damage& damage) {
  std::vector<std::string> parts;
  for (const DamagedAxis& axis : damage.axes) {
    const std::string noun = noun_for(damage, axis);
    double share = 0;
    if (damage.non_finite_count > 0) {
      if (axis.axis < 2 || axis.affected < slice_count(axis)) parts.push_back(non_finite_place(noun, axis));
    } else if (const auto slices = dominant_slices(axis, share); !slices.empty()) {
      parts.push_back(formatted("{} of {} {} {}{}", name_slices(noun, axis, slices), axis.length,
                                slices.size() > 1 || axis.width > 1 ? "hold" : "holds", percent(share),
                                parts.empty() ? " of the squared norm" : ""));
    }
  }
  return parts.empty() ? "spread over the whole tensor" : separated(parts, "; ");
}

bool is_concentrated(const Damage& damage) {
  return std::ranges::any_of(damage.axes, [&](const DamagedAxis& axis) {
    double share = 0;
    return damage.non_finite_count > 0 ? 4 * axis.affected <= slice_count(axis)
                                       : !dominant_slices(axis, share).empty();
  });
}

}  // namespace monitor::model
