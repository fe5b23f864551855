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
  std::string text;  // the user's part without_secrets(): the only form that may be stored or shown
};

// `origin` is what errors call the text.
Config parse_config(const std::string& text, const std::string& origin);

// An empty path gives the built-in config.
Config load_config(const std::filesystem::path& file);

}  // namespace monitor::daemon
