// The command line.
#pragma once

#include <filesystem>
#include <optional>
#include <variant>

#include "gui/state/view.hpp"

namespace monitor::gui {

struct Size {
  int width = 0;
  int height = 0;
};

struct Options {
  View view;
  std::filesystem::path socket;
  std::filesystem::path screenshot;
  std::optional<Size> size;    // in pixels
  std::optional<float> scale;  // default: the screen's, and 1 for a screenshot
};

// The options, or an exit status once help or a complaint has been printed.
std::variant<Options, int> parse_options(int argc, char** argv);

}  // namespace monitor::gui
