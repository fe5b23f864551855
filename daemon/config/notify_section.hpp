// Reads a config's `notify` section.
#pragma once

#include <filesystem>

#include "daemon/config/setting.hpp"
#include "daemon/notify/settings.hpp"

namespace monitor::daemon {

// Relative paths start from `folder`, which is that of the config.
notify::Settings read_notify(const Setting& section, const std::filesystem::path& folder);

}  // namespace monitor::daemon
