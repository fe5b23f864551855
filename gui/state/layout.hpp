// What the dashboard remembers from one opening to the next.
#pragma once

#include <array>
#include <filesystem>
#include <string>

#include "libmonitor/model/names.hpp"

namespace monitor::gui {

enum class Page : std::uint8_t { overview, model, tensor, scale, explanation, run, ranks };

constexpr auto names_of(Page) {
  return std::array{"overview", "model", "tensor", "scale", "explanation", "run", "ranks"};
}

enum class Theme : std::uint8_t { dark, light };

constexpr auto names_of(Theme) { return std::array{"dark", "light"}; }

struct Layout {
  Page page = Page::overview;
  Theme theme = Theme::dark;
  int width = 0;  // of the window; 0 until it has been open
  int height = 0;

  // The share that the left or upper side of each divider takes.
  float sidebar = 0.215F;
  float overview_top = 0.58F;
  float overview_left = 0.52F;
  float model_top = 0.6F;
  float scale_top = 0.41F;
  float scale_left = 0.46F;
  float explanation_top = 0.36F;
  float explanation_left = 0.58F;
  float ranks_top = 0.55F;

  std::string metric = "l2_norm";  // of the heat map and the sparklines
  bool relative = true;            // to each tensor's own baseline
  std::string scalar = "lr";
  bool tree = false;
  bool linear = false;  // the histograms' axis

  bool operator==(const Layout&) const = default;
};

// $XDG_CONFIG_HOME/libmonitor/dashboard.ini, or empty for a user without a home.
std::filesystem::path layout_file();

// What is missing or makes no sense keeps its default.
Layout load_layout(const std::filesystem::path& file);

// Replaces the file as a whole. Returns false when it cannot.
bool save_layout(const Layout& layout, const std::filesystem::path& file);

}  // namespace monitor::gui
