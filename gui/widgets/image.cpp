#include "gui/widgets/image.hpp"

#include <GL/gl.h>

namespace monitor::gui {

Image::~Image() { glDeleteTextures(1, &texture_); }

void Image::set(std::size_t columns, const std::vector<ImU32>& cells) {
  columns_ = cells.empty() ? 0 : columns;
  if (columns_ == 0) return;
  if (texture_ == 0) glGenTextures(1, &texture_);
  glBindTexture(GL_TEXTURE_2D, texture_);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
  glPixelStorei(GL_UNPACK_ROW_LENGTH, 0);
  const std::size_t rows = cells.size() / columns;
  glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, columns, rows, 0, GL_RGBA, GL_UNSIGNED_BYTE, cells.data());
}

void Image::draw_column(ImDrawList& canvas, std::size_t column, Box place) const {
  if (column >= columns_) return;
  const float middle = (static_cast<float>(column) + 0.5F) / static_cast<float>(columns_);
  canvas.AddImage(ImTextureID{texture_}, place.top_left(), place.bottom_right(), {middle, 0}, {middle, 1});
}

}  // namespace monitor::gui
