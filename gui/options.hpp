// The command line.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <variant>

#include "gui/state/layout.hpp"
#include "gui/state/source.hpp"
#include "gui/state/view.hpp"

namespace monitor::gui {

inline constexpr int kLeastPixels = 400;
inline constexpr int kMostPixels = 8192;

struct Size {
  int width = 0;
  int height = 0;

  [[nodiscard]] bool is_sound() const {
    return std::min(width, height) >= kLeastPixels && std::max(width, height) <= kMostPixels;
  }
};

struct Options {
  View view;
  Places places;
  std::optional<Page> page;
  std::optional<Theme> theme;
  std::filesystem::path screenshot;
  std::filesystem::path transcript;
  std::optional<Size> size;    // in pixels
  std::optional<float> scale;  // default: the screen's, and 1 for a screenshot
};

// The options, or an exit status once help or a complaint has been printed.
std::variant<Options, int> parse_options(int argc, char** argv);

}  // namespace monitor::gui
