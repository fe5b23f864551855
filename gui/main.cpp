// monitor-gui: the dashboard.
#include <format>
#include <iostream>

#include "gui/options.hpp"
#include "gui/panels/dashboard.hpp"
#include "gui/state/feed.hpp"
#include "gui/state/text.hpp"
#include "gui/window.hpp"

namespace monitor::gui {
namespace {

void watch(const Options& options) {
  Window window(options.size, options.scale, false);
  Dashboard dashboard;
  View view = options.view;
  Feed feed(query::Client(options.socket), view, Window::wake);
  do {
    const std::shared_ptr<const Snapshot> snapshot = feed.latest();
    window.draw([&] { dashboard.draw(*snapshot, view); });
    feed.show(view);
  } while (window.wait());
}

// A picture of something other than what was asked for would be a wrong answer.
void require_view(const Snapshot& snapshot) {
  const View& view = snapshot.view;
  if (!snapshot.problem.empty()) throw std::runtime_error(snapshot.problem);
  if (view.step && !snapshot.step) {
    throw std::runtime_error(
        std::format("step {} is not recorded: `monitorctl steps` lists them", *view.step));
  }
  if (view.tensor && !snapshot.tensor) {
    throw std::runtime_error(
        std::format("this step holds no tensor '{}': `monitorctl tensors` lists them", view.tensor->name));
  }
}

void take_screenshot(const Options& options) {
  Window window(options.size, options.scale, true);
  Dashboard dashboard;
  const query::Client client(options.socket);
  View view = options.view;
  Snapshot snapshot;
  // The first drawing tells how many buckets the plots have room for.
  for (int round = 0; round < 2; ++round) {
    if (auto next = refresh(client, view, snapshot, true)) snapshot = std::move(*next);
    require_view(snapshot);
    window.draw([&] { dashboard.draw(snapshot, view); });
  }
  window.save_png(options.screenshot);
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
    std::cerr << "monitor-gui: " << gui::printable(error.what()) << '\n';
    return 1;
  }
}
