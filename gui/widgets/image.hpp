// A grid of coloured cells, such as a heat map. As one texture it costs a frame nothing, however many it has.
#pragma once

#include <vector>

#include "gui/widgets/containers.hpp"

namespace monitor::gui {

// Must not outlive the window.
class Image {
 public:
  Image() = default;
  ~Image();
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  void set(std::size_t columns, const std::vector<ImU32>& cells);  // row by row from the top
  void draw_column(ImDrawList& canvas, std::size_t column, Box place) const;

 private:
  unsigned texture_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace monitor::gui
