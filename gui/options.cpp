#include "gui/options.hpp"

#include <CLI/CLI.hpp>
#include <sstream>

namespace monitor::gui {
namespace {

Size parse_size(const std::string& text) {
  Size size;
  char between = 0;
  std::istringstream words(text);
  words >> size.width >> between >> size.height;
  const auto fits = [](int pixels) { return pixels >= 400 && pixels <= 8192; };
  if (!words || !words.eof() || (between != 'x' && between != 'X') || !fits(size.width) ||
      !fits(size.height)) {
    throw CLI::ValidationError("--size", "'" + text + "' is not WIDTHxHEIGHT with both from 400 to 8192");
  }
  return size;
}

}  // namespace

std::variant<Options, int> parse_options(int argc, char** argv) {
  Options options;
  CLI::App app("Shows the runs that monitord watches or has stored.", "monitor-gui");
  app.set_version_flag("--version", MONITOR_VERSION_TEXT);
  app.add_option("--run", options.view.run, "A run's id or name (default: the newest run)")->type_name("RUN");
  app.add_option("--step", options.view.step, "The step to select (default: follow the latest)")
      ->type_name("N");
  app.add_option_function<std::string>(
         "--tensor", [&](const std::string& name) { options.view.tensor = TensorKey{name}; },
         "The tensor to select (default: the worst)")
      ->type_name("NAME");
  app.add_option("--connect", options.socket, "A daemon's query socket (default: that of MONITOR_DIR)")
      ->type_name("SOCKET");
  app.add_option("--screenshot", options.screenshot, "Write a picture once the data is loaded, and exit")
      ->type_name("FILE.png");
  app.add_option_function<std::string>(
         "--size", [&](const std::string& text) { options.size = parse_size(text); },
         "In pixels (default: 1600x900 times the scale)")
      ->type_name("WxH");
  app.add_option("--scale", options.scale, "Magnifies everything (default: as the screen asks)")
      ->check(CLI::Range(0.5, 4.0));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return options;
}

}  // namespace monitor::gui
