// Paths as people write them.
#pragma once

#include "libmonitor/os/paths.hpp"

namespace monitor::os {

// No shell expands a leading ~ in quotes, in a config, or in a container's or a service's environment.
inline std::filesystem::path with_home(const std::filesystem::path& path) {
  const std::string home = environment("HOME");
  if (path.empty() || *path.begin() != "~" || home.empty()) return path;
  return home + path.native().substr(1);
}

// Absolute, since the daemon has a working directory of its own. An empty path stays empty.
inline std::filesystem::path full_path(const std::filesystem::path& path) {
  return path.empty() ? path : std::filesystem::absolute(with_home(path));
}

}  // namespace monitor::os
