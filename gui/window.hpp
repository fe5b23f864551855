// A GLFW window with OpenGL, Dear ImGui and ImPlot.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "gui/options.hpp"

struct GLFWwindow;

namespace monitor::gui {

class Window {
 public:
  // A hidden window draws into a buffer of exactly `size`, whatever the screen is. Throws without a display.
  Window(std::optional<Size> size, std::optional<float> scale, bool hidden);
  ~Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  // Draws until the layout has settled and all input is handled, and shows the result.
  void draw(const std::function<void()>& contents);

  // Sleeps until there is input or a wake(). Once the user has closed the window, hides it and returns false.
  bool wait();
  static void wake();  // from any thread

  // Saves what a hidden window has drawn.
  void save_png(const std::filesystem::path& file) const;

 private:
  void follow_scale();

  GLFWwindow* window_ = nullptr;
  std::optional<Size> buffer_;
  std::optional<float> chosen_scale_;
  float scale_ = 0;
};

}  // namespace monitor::gui
