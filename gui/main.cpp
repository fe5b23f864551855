// monitor-gui: the dashboard.
#include <ctime>
#include <iostream>

#include "gui/options.hpp"
#include "gui/panels/dashboard.hpp"
#include "gui/state/feed.hpp"
#include "gui/transcript.hpp"
#include "gui/window.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {
namespace {

Layout with_options(Layout layout, const Options& options) {
  layout.page = options.page.value_or(layout.page);
  layout.theme = options.theme.value_or(layout.theme);
  return layout;
}

std::int64_t thread_time_us() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

void write_transcript(const Options& options, std::uint64_t frame, std::int64_t time_us) {
  if (options.transcript.empty()) return;
  if (!replace_file(options.transcript, formatted("{}\t{}\n{}", frame, time_us, transcribe_frame()))) {
    throw std::runtime_error("cannot write " + options.transcript.string());
  }
}

// Into the working directory, and never over another file. Returns what to tell the user.
std::string save_picture(const Window& window) try {
  std::filesystem::path file;
  for (int number = 1; file.empty() || std::filesystem::exists(file); ++number) {
    file = formatted("monitor-{}.png", number);
  }
  window.save_png(file);
  return "Saved " + std::filesystem::absolute(file).string();
} catch (const std::exception& error) {
  return error.what();
}

void watch(const Options& options) {
  const Layout stored = load_layout(layout_file());
  Layout layout = with_options(stored, options);
  const Size last_size{layout.width, layout.height};
  Window window(options.size || !last_size.is_sound() ? options.size : last_size, options.scale, false);
  Source source(options.places);
  View view = options.view;
  Feed feed(source, view, Window::wake);
  Errands errands(Window::wake);
  Dashboard dashboard(source, errands);
  std::uint64_t frame = 0;
  do {
    const std::int64_t start_us = thread_time_us();
    const std::shared_ptr<const Snapshot> snapshot = feed.latest();
    window.lay_out(layout.theme, [&] { dashboard.draw(*snapshot, view, layout); });
    feed.show(view);
    const std::int64_t time_us = thread_time_us() - start_us;
    Window::render();
    if (dashboard.wants_picture()) {
      dashboard.tell(save_picture(window));
      Window::wake();
    }
    window.show();
    write_transcript(options, ++frame, time_us);
  } while (window.wait());

  layout.width = window.size().width;
  layout.height = window.size().height;
  if (layout != stored && !layout_file().empty() && !save_layout(layout, layout_file())) {
    std::cerr << "monitor-gui: cannot remember the layout in " << printable(layout_file().string()) << '\n';
  }
}

// A picture of something other than what was asked for would be a wrong answer.
void require_view(const Snapshot& snapshot) {
  const View& view = snapshot.view;
  if (!snapshot.problem.empty()) throw std::runtime_error(snapshot.problem);
  if (!view.overlay.empty() && snapshot.find_run(view.overlay) == nullptr) {
    throw std::runtime_error(formatted("there is no run '{}': `monitorctl runs` lists them", view.overlay));
  }
  if (view.step && !snapshot.step) {
    throw std::runtime_error(formatted("step {} is not recorded: `monitorctl steps` lists them", *view.step));
  }
  std::vector<TensorKey> wanted = view.pinned;
  if (view.tensor) wanted.push_back(*view.tensor);
  for (const TensorKey& key : wanted) {
    if (std::ranges::none_of(snapshot.tensors.tensors, [&](const auto& row) { return key.matches(row); })) {
      throw std::runtime_error(
          formatted("this step holds no tensor '{}': `monitorctl tensors` lists them", key.name));
    }
  }
}

// The remembered layout is left out, so that a command gives the same picture to everyone.
void take_screenshot(const Options& options) {
  Layout layout = with_options({}, options);
  Window window(options.size, options.scale, true);
  Source source(options.places);
  source.open({});
  if (const auto absent = source.find_absent({}); !absent.empty()) throw std::runtime_error(absent.front());
  Errands errands([] {});
  Dashboard dashboard(source, errands);
  View view = options.view;
  Snapshot snapshot;
  const auto draw = [&] { window.lay_out(layout.theme, [&] { dashboard.draw(snapshot, view, layout); }); };
  // The first drawing tells how many buckets the plots have room for.
  for (int round = 0; round < 2; ++round) {
    if (auto next = refresh(source.client(), view, snapshot, true)) snapshot = std::move(*next);
    require_view(snapshot);
    draw();
  }
  while (errands.finish()) draw();
  Window::render();
  window.save_png(options.screenshot);
  write_transcript(options, 1, 0);
}

}  // namespace
}  // namespace monitor::gui

int main(int argc, char** argv) {
  namespace gui = monitor::gui;
  const auto parsed = gui::parse_options(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    const auto& options = std::get<gui::Options>(parsed);
    options.screenshot.empty() ? gui::watch(options) : gui::take_screenshot(options);
  } catch (const std::exception& error) {
    std::cerr << "monitor-gui: " << gui::printable_lines(error.what()) << '\n';
    return 1;
  }
}
