// What the user has asked to see. Whatever is left empty follows the newest data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libmonitor/plot/axis.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::gui {

using namespace plot;  // what the dashboard shares with the report and the terminal view

// A weight and its gradient may share a name.
struct TensorKey {
  std::string name;
  std::string kind;  // empty for any

  [[nodiscard]] bool matches(const auto& row) const {
    return row.name == name && (kind.empty() || row.kind == kind);
  }
  bool operator==(const TensorKey&) const = default;
};

inline constexpr std::size_t kMaxPinned = 3;

struct View {
  std::string run;           // an id or a name
  std::optional<Span> span;  // of the step axis
  std::optional<std::int64_t> step;
  std::optional<TensorKey> tensor;
  std::vector<TensorKey> pinned;  // shown beside the selected one
  std::string overlay;            // another run's id or name
  std::uint64_t buckets = 1024;   // as many as the plots can show

  [[nodiscard]] bool following() const { return !span && !step; }
  bool operator==(const View&) const = default;
};

}  // namespace monitor::gui
