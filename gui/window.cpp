#include "gui/window.hpp"

#define GL_GLEXT_PROTOTYPES
#define GLFW_INCLUDE_GLEXT
#include <GLFW/glfw3.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>
#include <imgui_internal.h>
#include <implot.h>
#include <png.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gui/widgets/theme.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::gui {
namespace {

constexpr Size kDefaultSize{1600, 900};

// Tables, scroll bars and aligned plots each take their sizes from the frame before.
constexpr int kSettlingFrames = 3;

std::string glfw_error() {
  const char* description = nullptr;
  glfwGetError(&description);
  return description != nullptr ? description : "no reason given";
}

Size default_size(float scale) {
  return {static_cast<int>(kDefaultSize.width * scale), static_cast<int>(kDefaultSize.height * scale)};
}

Size fitted_to_screen(Size size) {
  GLFWmonitor* screen = glfwGetPrimaryMonitor();
  if (screen == nullptr) return size;
  Size room;
  glfwGetMonitorWorkarea(screen, nullptr, nullptr, &room.width, &room.height);
  return {std::min(size.width, room.width), std::min(size.height, room.height)};
}

// Wayland magnifies a window by itself, by giving it more pixels than it measures.
float screen_scale(GLFWwindow* window) {
  float scale = 1;
  if (glfwGetPlatform() != GLFW_PLATFORM_WAYLAND) glfwGetWindowContentScale(window, &scale, nullptr);
  return scale;
}

void draw_into_buffer(Size size) {
  GLuint pixels = 0;
  GLuint target = 0;
  glGenRenderbuffers(1, &pixels);
  glBindRenderbuffer(GL_RENDERBUFFER, pixels);
  glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, size.width, size.height);
  glGenFramebuffers(1, &target);
  glBindFramebuffer(GL_FRAMEBUFFER, target);
  glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
  if (glCheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE) {
    throw std::runtime_error("OpenGL cannot draw a picture this large: choose a smaller --size");
  }
}

}  // namespace

Window::Window(std::optional<Size> size, std::optional<float> scale, bool hidden) : chosen_scale_(scale) {
  // Otherwise GLFW tries Wayland first, whose library then prints a complaint of its own.
  if (os::environment("WAYLAND_DISPLAY").empty()) glfwInitHint(GLFW_PLATFORM, GLFW_PLATFORM_X11);
  if (glfwInit() == GLFW_FALSE) {
    throw std::runtime_error("there is no display to open a window on (" + glfw_error() +
                             "). Use `monitorctl` here, `ssh -X`, or `xvfb-run` with --screenshot");
  }
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_VISIBLE, GLFW_FALSE);
  window_ = glfwCreateWindow(kDefaultSize.width, kDefaultSize.height, "libmonitor", nullptr, nullptr);
  if (window_ == nullptr) {
    throw std::runtime_error("cannot open a window with OpenGL 3 (" + glfw_error() +
                             "). Install the GPU's OpenGL driver, or Mesa's software one");
  }
  glfwMakeContextCurrent(window_);
  if (hidden) {
    chosen_scale_ = scale.value_or(1);
    buffer_ = size.value_or(default_size(*chosen_scale_));
    draw_into_buffer(*buffer_);
  } else {
    const Size opening = size.value_or(fitted_to_screen(default_size(scale.value_or(screen_scale(window_)))));
    glfwSetWindowSize(window_, opening.width, opening.height);
    glfwSwapInterval(1);
    glfwShowWindow(window_);
  }

  IMGUI_CHECKVERSION();
  ImGui::CreateContext();
  ImPlot::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImGui::GetIO().ConfigInputTextCursorBlink = false;  // blinking would need frames while nothing changes
  ImGui_ImplGlfw_InitForOpenGL(window_, !hidden);
  ImGui_ImplOpenGL3_Init();
  load_fonts();
}

Window::~Window() {
  ImGui_ImplOpenGL3_Shutdown();
  ImGui_ImplGlfw_Shutdown();
  ImPlot::DestroyContext();
  ImGui::DestroyContext();
  glfwTerminate();
}

void Window::follow_scale() {
  const float scale = chosen_scale_.value_or(screen_scale(window_));
  if (std::exchange(scale_, scale) != scale) apply_theme(scale);
}

void Window::draw(const std::function<void()>& contents) {
  follow_scale();
  // Only the last frame reaches the GPU, which may be the trainer's.
  for (int left = kSettlingFrames; left > 0; --left) {
    ImGui_ImplOpenGL3_NewFrame();
    if (buffer_) {
      ImGui::GetIO().DisplaySize = ImVec2(buffer_->width, buffer_->height);
    } else {
      ImGui_ImplGlfw_NewFrame();
    }
    ImGui::NewFrame();
    contents();
    ImGui::Render();
    if (!ImGui::GetCurrentContext()->InputEventsQueue.empty()) left = kSettlingFrames + 1;
  }
  ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
  if (!buffer_) glfwSwapBuffers(window_);
}

bool Window::wait() {
  glfwWaitEvents();
  if (glfwWindowShouldClose(window_) == GLFW_FALSE) return true;
  glfwHideWindow(window_);
  return false;
}

void Window::wake() { glfwPostEmptyEvent(); }

void Window::save_png(const std::filesystem::path& file) const {
  std::vector<std::uint8_t> rgb(std::size_t{3} * buffer_->width * buffer_->height);
  glPixelStorei(GL_PACK_ALIGNMENT, 1);
  glReadPixels(0, 0, buffer_->width, buffer_->height, GL_RGB, GL_UNSIGNED_BYTE, rgb.data());
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(buffer_->width),
                  .height = static_cast<png_uint_32>(buffer_->height),
                  .format = PNG_FORMAT_RGB};
  const int bottom_up_stride = -3 * buffer_->width;
  if (png_image_write_to_file(&image, file.c_str(), 0, rgb.data(), bottom_up_stride, nullptr) == 0) {
    throw std::runtime_error("cannot write " + file.string() + ": " + image.message);
  }
}

}  // namespace monitor::gui
