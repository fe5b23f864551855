#include "daemon/config/config.hpp"

#include <fstream>
#include <utility>

#include "built_in.hpp"
#include "daemon/config/alerts_section.hpp"
#include "daemon/config/notify_section.hpp"
#include "daemon/config/setting.hpp"
#include "daemon/ingest/sink.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

using Fields = Setting::Fields;

const Words kSections{"profile", "scan", "history", "alerts", "notify"};

const Setting* find(const Fields& fields, const std::string& key) {
  const auto found = fields.find(key);
  return found == fields.end() ? nullptr : &found->second;
}

// Each layer is laid over those before it: the built-in config, then profiles, then the user's.
struct Layers {
  void add(const Setting& document, const fs::path& folder = {});
  void add_profiles(const Setting& list);

  Config config;
  RuleBook book;
};

void Layers::add(const Setting& document, const fs::path& folder) {
  using enum model::PlacementPolicy;
  const Fields sections = document.fields(kSections);
  if (const auto* profiles = find(sections, "profile")) add_profiles(*profiles);
  if (const auto* notify = find(sections, "notify")) config.notify = read_notify(*notify, folder);
  if (const auto* scan = find(sections, "scan")) {
    for (const auto& [key, placement] : scan->fields({"placement"})) {
      config.placement =
          std::array{automatic, daemon, in_process}.at(placement.choice({"auto", "daemon", "in_process"}));
    }
  }
  if (const auto* history = find(sections, "history")) {
    for (const auto& [key, size] : history->fields({"detail_mb"})) {
      config.detail_bytes = size.positive_integer() << 20;
    }
  }
  if (const auto* alerts = find(sections, "alerts")) book.lay_over(*alerts);
}

void Layers::add_profiles(const Setting& list) {
  const Words names{"float16", "bfloat16", "fine-tuning"};
  const std::array texts{kFloat16Profile, kBfloat16Profile, kFineTuningProfile};
  for (const Setting& profile : list.one_or_more()) {
    const std::size_t chosen = profile.choice(names);
    add(Setting::parse(texts.at(chosen), formatted("configs/{}.yaml", names[chosen])));
  }
}

const Layers& built_in() {
  static const Layers layers = [] {
    Layers first;
    first.add(Setting::parse(kBuiltInConfig, "configs/default.yaml"));
    return first;
  }();
  return layers;
}

std::string read_file(const fs::path& file) {
  const auto refuse = [&](const std::string& cause) {
    throw BadConfig(formatted("{}: cannot read the config: {}", file.string(), cause));
  };
  std::error_code error;
  if (!fs::is_regular_file(file, error)) refuse(error ? error.message() : "it is not a regular file");
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxConfigBytes + 1, '\0');
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) refuse(std::generic_category().message(errno));
  if (!stream.eof()) refuse(formatted("it is larger than {} KiB", kMaxConfigBytes >> 10));
  return text.substr(0, stream.gcount());
}

// Receivers may hold secrets, and so may comments and the keys that only define anchors.
std::string without_secrets(const Setting& document) {
  Fields sections = document.fields(kSections);
  sections.erase("notify");
  return Setting::dump(sections);
}

}  // namespace

Config parse_config(const std::string& text, const std::string& origin) {
  Layers layers = built_in();
  const Setting document = Setting::parse(text, origin);
  layers.add(document, fs::path(origin).parent_path());
  Config config = std::move(layers.config);
  config.rules = std::move(layers.book.rules);
  const bool may_hold_secrets = !config.notify.receivers.empty() || text.contains("://");
  config.text = may_hold_secrets ? without_secrets(document) : text;
  return config;
}

Config load_config(const fs::path& file) {
  return parse_config(file.empty() ? "" : read_file(file), file.string());
}

std::optional<Config> ConfigFile::poll() {
  std::error_code missing;
  if (file_.empty() || !fs::exists(file_, missing)) return std::nullopt;
  std::string seen;
  std::exception_ptr failure;
  try {
    seen = read_file(file_);
  } catch (const BadConfig& error) {
    seen = error.what();
    failure = std::current_exception();
  }
  if (std::exchange(last_seen_, seen) != seen || std::exchange(last_taken_, seen) == seen)
    return std::nullopt;
  if (failure) std::rethrow_exception(failure);
  return parse_config(seen, file_.string());
}

}  // namespace monitor::daemon
