#include "tests/gui/screen.hpp"

#include <X11/XWDFile.h>
#include <arpa/inet.h>
#include <png.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <cstdlib>
#include <format>
#include <fstream>

namespace monitor::test {

Picture Picture::from_png(const std::filesystem::path& file) {
  png_image image{.version = PNG_IMAGE_VERSION};
  REQUIRE(png_image_begin_read_from_file(&image, file.c_str()) != 0);
  image.format = PNG_FORMAT_RGBA;
  Picture picture{static_cast<int>(image.width), static_cast<int>(image.height)};
  picture.pixels.resize(std::size_t{image.width} * image.height);
  REQUIRE(png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) != 0);
  return picture;
}

std::vector<Point> Picture::find(std::uint32_t color, Area area) const {
  const auto is_near = [&](std::uint32_t pixel, int shift) {
    return std::abs(static_cast<int>(pixel >> shift & 0xFF) - static_cast<int>(color >> shift & 0xFF)) < 24;
  };
  std::vector<Point> found;
  for (auto y = static_cast<int>(area.top * height); y < area.bottom * height; ++y) {
    for (auto x = static_cast<int>(area.left * width); x < area.right * width; ++x) {
      const std::uint32_t pixel = pixels[y * width + x];
      if (is_near(pixel, 0) && is_near(pixel, 8) && is_near(pixel, 16)) found.push_back({x, y});
    }
  }
  return found;
}

Screen::Screen(const std::filesystem::path& folder) : dump_(folder / "Xvfb_screen0") {
  skip_without("Xvfb");
  server_.emplace(std::vector<std::string>{"Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset",
                                           "-nocursor", "-fbdir", folder, "-screen", "0",
                                           std::format("{}x{}x24", kWidth, kHeight)});
  REQUIRE(eventually([&] { return server_->out_so_far().ends_with('\n'); }));
  ::setenv("DISPLAY", std::format(":{}", std::stoi(server_->out_so_far())).c_str(), 1);
  ::setenv("XDG_SESSION_TYPE", "x11", 1);  // or GLFW prefers the user's Wayland desktop
}

Screen::~Screen() {
  ::kill(server_->pid(), SIGTERM);  // lets it remove its socket
  server_->wait();
}

Picture Screen::picture() const {
  std::ifstream dump(dump_, std::ios::binary);
  XWDFileHeader header{};
  dump.read(reinterpret_cast<char*>(&header), sz_XWDheader);
  dump.seekg(ntohl(header.header_size) + ntohl(header.ncolors) * sz_XWDColor);
  Picture picture{kWidth, kHeight, std::vector<std::uint32_t>(kWidth * kHeight)};
  dump.read(reinterpret_cast<char*>(picture.pixels.data()), kWidth * kHeight * sizeof(std::uint32_t));
  for (std::uint32_t& pixel : picture.pixels) pixel = __builtin_bswap32(pixel << 8);  // from BGRX
  return picture;
}

void skip_without(const char* program) {
  if (run({"sh", "-c", "command -v \"$0\"", program}).status != 0) {
    SKIP("the dashboard's window tests need " << program << ", which is not on PATH");
  }
}

}  // namespace monitor::test
