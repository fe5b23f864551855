// A virtual X screen, and pictures of what is drawn on it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "tests/support/process.hpp"

namespace monitor::test {

// In shares of the picture's width and height.
struct Area {
  double left = 0;
  double top = 0;
  double right = 1;
  double bottom = 1;
};

struct Point {
  int x = 0;
  int y = 0;
};

struct Picture {
  int width = 0;
  int height = 0;
  std::vector<std::uint32_t> pixels;  // as ImGui packs colours, top row first

  static Picture from_png(const std::filesystem::path& file);

  // The pixels of about this colour, from top to bottom.
  [[nodiscard]] std::vector<Point> find(std::uint32_t color, Area area) const;
};

// Runs Xvfb and points DISPLAY at it. Skips the test where Xvfb is missing.
class Screen {
 public:
  static constexpr int kWidth = 1280;
  static constexpr int kHeight = 720;

  explicit Screen(const std::filesystem::path& folder);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  [[nodiscard]] Picture picture() const;

 private:
  std::filesystem::path dump_;
  std::optional<Process> server_;
};

void skip_without(const char* program);

}  // namespace monitor::test
