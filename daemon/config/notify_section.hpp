// Reads a config's `notify` section, and keeps its secrets out of what is stored.
#pragma once

#include <filesystem>

#include "daemon/config/setting.hpp"
#include "daemon/notify/settings.hpp"

namespace monitor::daemon {

// Relative paths start from `folder`, which is that of the config.
notify::Settings read_notify(const Setting& section, const std::filesystem::path& folder);

// A valid config's text without its receivers, and without comments, which may hold an earlier URL.
std::string without_secrets(const std::string& text, const notify::Settings& settings);

}  // namespace monitor::daemon
