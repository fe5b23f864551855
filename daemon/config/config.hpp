// A run's config: a user's YAML laid over configs/default.yaml. Every failure is a BadConfig.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/notify/settings.hpp"
#include "libmonitor/model/placement.hpp"
#include "libmonitor/model/rule.hpp"

namespace monitor::daemon {

inline constexpr std::size_t kMaxConfigBytes = std::size_t{256} << 10;

struct Config {
  model::PlacementPolicy placement = model::PlacementPolicy::automatic;
  std::uint64_t detail_bytes = 0;
  std::vector<model::Rule> rules;
  notify::Settings notify;
  std::string text;            // the user's part without_secrets(): the only form that may be stored or shown
  std::filesystem::path file;  // where edits are looked for; may be empty
};

// `origin` is what errors call the text.
Config parse_config(const std::string& text, const std::string& origin);

// An empty path gives the built-in config.
Config load_config(const std::filesystem::path& file);

// Follows the edits of a config. It reads the contents, since times of change are coarse, and stale on NFS.
class ConfigFile {
 public:
  explicit ConfigFile(std::filesystem::path file) : file_(std::move(file)) {}

  // Gives or refuses each version once, the first included, when two calls in a row have found it: an editor
  // may be half way through its writing. A file that is gone is no edit.
  std::optional<Config> poll();

 private:
  std::filesystem::path file_;
  std::optional<std::string> last_seen_;
  std::optional<std::string> last_taken_;
};

}  // namespace monitor::daemon
