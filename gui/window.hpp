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

  // Calls `contents` until the layout has settled and all input is handled. They may change the theme.
  void lay_out(const Theme& theme, const std::function<void()>& contents);

  // Only this last layout reaches the GPU, which may be the trainer's.
  static void render();
  void show();

  // Sleeps until there is input or a wake(). Once the window is closed, also by a signal, hides it and
  // returns false.
  bool wait();
  static void wake();  // from any thread

  [[nodiscard]] Size size() const;

  // Saves what is rendered and not yet shown.
  void save_png(const std::filesystem::path& file) const;

 private:
  void follow(Theme theme);

  GLFWwindow* window_ = nullptr;
  std::optional<Size> buffer_;
  std::optional<float> chosen_scale_;
  std::pair<Theme, float> applied_;  // with the scale
};

}  // namespace monitor::gui
