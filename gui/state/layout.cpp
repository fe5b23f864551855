#include "gui/state/layout.hpp"

#include <fstream>
#include <sstream>

#include "gui/state/view.hpp"
#include "libmonitor/os/paths.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {
namespace {

void for_each_setting(auto& layout, auto visit) {
  visit("view", layout.page);
  visit("theme", layout.theme);
  visit("width", layout.width);
  visit("height", layout.height);
  visit("sidebar", layout.sidebar);
  visit("overview_top", layout.overview_top);
  visit("overview_left", layout.overview_left);
  visit("model_top", layout.model_top);
  visit("scale_top", layout.scale_top);
  visit("scale_left", layout.scale_left);
  visit("explanation_top", layout.explanation_top);
  visit("explanation_left", layout.explanation_left);
  visit("ranks_top", layout.ranks_top);
  visit("metric", layout.metric);
  visit("relative", layout.relative);
  visit("scalar", layout.scalar);
  visit("tree", layout.tree);
  visit("linear", layout.linear);
}

template <class Value>
void read(std::istream& words, Value& setting) {
  if constexpr (model::Named<Value>) {
    std::string name;
    words >> name;
    setting = model::named<Value>(name).value_or(setting);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    if (std::string text; std::getline(words, text)) setting = text;
  } else if (Value value{}; words >> value) {
    if constexpr (std::is_same_v<Value, float>) {
      if (value < 0 || value > 1) return;
    }
    setting = value;
  }
}

}  // namespace

std::filesystem::path layout_file() {
  std::filesystem::path folder = os::environment("XDG_CONFIG_HOME");
  if (!folder.is_absolute()) folder = std::filesystem::path(os::environment("HOME")) / ".config";
  return folder.is_absolute() ? folder / "libmonitor/dashboard.ini" : "";
}

Layout load_layout(const std::filesystem::path& file) {
  Layout layout;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string key;
    std::getline(words, key, '=');
    for_each_setting(layout, [&](const char* name, auto& setting) {
      if (key == name) read(words, setting);
    });
  }
  return layout;
}

bool save_layout(const Layout& layout, const std::filesystem::path& file) {
  std::ostringstream lines;
  for_each_setting(layout, [&]<class Value>(const char* name, const Value& setting) {
    if constexpr (model::Named<Value>) {
      lines << name << '=' << model::name_of(setting) << '\n';
    } else if constexpr (std::is_same_v<Value, std::string>) {
      lines << name << '=' << plot::printable(setting) << '\n';  // a scalar's name may hold a line break
    } else {
      lines << name << '=' << setting << '\n';
    }
  });
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  return replace_file(file, lines.str());
}

}  // namespace monitor::gui
