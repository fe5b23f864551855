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
#include <atomic>
#include <csignal>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gui/widgets/theme.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::gui {
namespace {

constexpr Size kDefaultSize{1600, 900};

// Tooltips and scroll bars take their sizes from the pass before. After a click or a key, so does a table
// that was not there.
constexpr int kSettlingPasses = 2;
constexpr int kPassesAfterAction = 3;
constexpr int kMostPassesWithoutInput = 6;

std::atomic<bool> told_to_stop = false;

void stop(int /*signal*/) {
  told_to_stop = true;
  glfwPostEmptyEvent();  // writes a byte to a descriptor
}

void on_stop_signals(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, handler);
}

bool is_action(const ImGuiInputEvent& event) { return event.Type != ImGuiInputEventType_MousePos; }

// A plot learns a pass late that the mouse has come onto it, and a new tooltip is first only measured.
bool is_unsettled() {
  const ImGuiContext& context = *ImGui::GetCurrentContext();
  return context.HoveredId != context.HoveredIdPreviousFrame ||
         std::ranges::any_of(context.Windows, [](const ImGuiWindow* window) {
           return window->Active && window->Hidden && (window->Flags & ImGuiWindowFlags_ChildWindow) == 0;
         });
}

// When frames are slow, input piles up. A click then waits a pass for the move before it, since some items
// take one only once they are hovered. Keys wait until the text box that another key went to has the
// keyboard.
void begin_pass() {
  ImGuiContext& context = *ImGui::GetCurrentContext();
  ImVector<ImGuiInputEvent>& queue = context.InputEventsQueue;
  ImGuiInputEvent* first_held = std::ranges::find_if(queue, is_action);
  if (first_held == queue.begin()) first_held = queue.end();
  if (context.NavMoveSubmitted) first_held = queue.begin();
  const std::vector<ImGuiInputEvent> held(first_held, queue.end());
  queue.shrink(static_cast<int>(first_held - queue.begin()));
  ImGui::NewFrame();
  for (const ImGuiInputEvent& event : held) queue.push_back(event);
}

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
                             "). Use `monitorctl watch` here, or `monitor-gui --ssh THIS-HOST` on a desktop");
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
    const Size opening = fitted_to_screen(size.value_or(default_size(scale.value_or(screen_scale(window_)))));
    glfwSetWindowSize(window_, opening.width, opening.height);
    glfwSetWindowSizeLimits(window_, kLeastPixels, kLeastPixels, GLFW_DONT_CARE, GLFW_DONT_CARE);
    glfwSwapInterval(1);
    glfwShowWindow(window_);
    on_stop_signals(stop);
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
  on_stop_signals(SIG_DFL);
  ImGui_ImplOpenGL3_Shutdown();
  ImGui_ImplGlfw_Shutdown();
  ImPlot::DestroyContext();
  ImGui::DestroyContext();
  glfwTerminate();
}

void Window::follow(Theme theme) {
  const std::pair wanted{theme, chosen_scale_.value_or(screen_scale(window_))};
  if (std::exchange(applied_, wanted) != wanted) apply_theme(theme, wanted.second);
}

void Window::lay_out(const Theme& theme, const std::function<void()>& contents) {
  int passes = buffer_ ? kPassesAfterAction : kSettlingPasses;
  for (int done = 0; done < passes || (done < kMostPassesWithoutInput && is_unsettled()); ++done) {
    follow(theme);
    ImGui_ImplOpenGL3_NewFrame();
    if (buffer_) {
      ImGui::GetIO().DisplaySize = ImVec2(buffer_->width, buffer_->height);
    } else {
      ImGui_ImplGlfw_NewFrame();
    }
    begin_pass();
    if (std::ranges::any_of(ImGui::GetCurrentContext()->InputEventsTrail, is_action))
      passes = done + kPassesAfterAction;
    contents();
    ImGui::Render();
    if (!ImGui::GetCurrentContext()->InputEventsQueue.empty()) passes = done + 1 + kSettlingPasses;
  }
}

void Window::render() { ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData()); }

void Window::show() { glfwSwapBuffers(window_); }

bool Window::wait() {
  if (!told_to_stop) glfwWaitEvents();
  if (glfwWindowShouldClose(window_) == GLFW_FALSE && !told_to_stop) return true;
  on_stop_signals(SIG_DFL);  // a second one ends the wait for a daemon that hangs
  glfwHideWindow(window_);
  return false;
}

Size Window::size() const {
  Size size;
  glfwGetWindowSize(window_, &size.width, &size.height);
  return size;
}

void Window::wake() { glfwPostEmptyEvent(); }

void Window::save_png(const std::filesystem::path& file) const {
  Size pixels = buffer_.value_or(Size{});
  if (!buffer_) glfwGetFramebufferSize(window_, &pixels.width, &pixels.height);
  std::vector<std::uint8_t> rgb(std::size_t{3} * pixels.width * pixels.height);
  glPixelStorei(GL_PACK_ALIGNMENT, 1);
  glReadPixels(0, 0, pixels.width, pixels.height, GL_RGB, GL_UNSIGNED_BYTE, rgb.data());
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.width),
                  .height = static_cast<png_uint_32>(pixels.height),
                  .format = PNG_FORMAT_RGB};
  const int bottom_up_stride = -3 * pixels.width;
  if (png_image_write_to_file(&image, file.c_str(), 0, rgb.data(), bottom_up_stride, nullptr) == 0) {
    throw std::runtime_error("cannot write " + file.string() + ": " + image.message);
  }
}

}  // namespace monitor::gui
