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
  if (!words || !words.eof() || (between != 'x' && between != 'X') || !size.is_sound()) {
    throw CLI::ValidationError("--size", "'" + text + "' is not WIDTHxHEIGHT with both from 400 to 8192");
  }
  return size;
}

template <class Enum>
void add_named(CLI::App& app, const char* name, std::optional<Enum>& value, const char* help) {
  const auto names = names_of(Enum{});
  app.add_option_function<std::string>(
         name, [&value](const std::string& text) { value = model::named<Enum>(text); }, help)
      ->check(CLI::IsMember(std::vector<std::string>(names.begin(), names.end())));
}

void declare_selection(CLI::App& app, View& view) {
  app.add_option("--run", view.run, "A run's id or name (default: the newest run)")->type_name("RUN");
  app.add_option("--overlay", view.overlay, "Another run to draw over it")->type_name("RUN");
  app.add_option("--step", view.step, "The step to select (default: follow the latest)")->type_name("N");
  const auto choose = [&view](const std::vector<std::string>& names) {
    for (const std::string& name : names) view.pinned.push_back({name});
    view.tensor = view.pinned.back();
    view.pinned.pop_back();
  };
  app.add_option_function<std::vector<std::string>>(
         "--tensor", choose, "The tensor to select (default: the worst). Several are shown side by side")
      ->type_name("NAME")
      ->expected(1, kMaxPinned + 1);
}

void declare_places(CLI::App& app, Places& places) {
  app.add_option("--connect", places.sockets, "A daemon's query socket (default: that of MONITOR_DIR)")
      ->type_name("SOCKET");
  auto* ssh = app.add_option("--ssh", places.hosts,
                             "Reach a host's daemon through your ssh. The runs of several daemons are merged")
                  ->type_name("HOST");
  app.add_option("--remote-command", places.monitorctl, "What runs monitorctl there, for the remote shell")
      ->type_name("COMMAND")
      ->capture_default_str()
      ->needs(ssh);
}

}  // namespace

std::variant<Options, int> parse_options(int argc, char** argv) {
  Options options;
  CLI::App app("Shows the runs that monitord watches or has stored.", "monitor-gui");
  app.set_version_flag("--version", MONITOR_VERSION_TEXT);
  declare_selection(app, options.view);
  declare_places(app, options.places);
  add_named(app, "--view", options.page, "The view to open (default: the last one)");
  add_named(app, "--theme", options.theme, "The colours (default: the last ones)");
  app.add_option("--transcript", options.transcript,
                 "Keep the text on the screen in this file, with its places")
      ->type_name("FILE");
  app.add_option("--screenshot", options.screenshot, "Write a picture once the data is loaded, and exit")
      ->type_name("FILE.png");
  app.add_option_function<std::string>(
         "--size", [&](const std::string& text) { options.size = parse_size(text); },
         "In pixels (default: the last size, or 1600x900 times the scale)")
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
