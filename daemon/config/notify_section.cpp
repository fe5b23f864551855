#include "daemon/config/notify_section.hpp"

#include <algorithm>
#include <fstream>

#include "libmonitor/os/home.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kMaxReceivers = 16;
constexpr int kMaxUrlBytes = 2048;

fs::path path_from(const std::string& text, const fs::path& folder) { return folder / os::with_home(text); }

fs::path existing_file(const Setting& setting, const fs::path& folder) {
  if (setting.text().contains("://")) setting.refuse("this takes a file's path, not a URL");
  fs::path file = path_from(setting.text(), folder);
  if (std::error_code missing; !fs::is_regular_file(file, missing))
    setting.refuse("there is no file " + file.string());
  return file;
}

// No error quotes the URL.
std::string checked_url(const Setting& setting, std::string url) {
  const bool has_space = std::ranges::any_of(url, [](unsigned char each) { return each <= ' '; });
  if (!(url.starts_with("https://") || url.starts_with("http://")) || url.ends_with("://") || has_space) {
    setting.refuse("a webhook's URL must begin with https:// or http://, and have a host and no spaces");
  }
  return url;
}

std::string url_in_file(const Setting& setting, const fs::path& folder) {
  std::ifstream stream(existing_file(setting, folder));
  if (!stream) setting.refuse("cannot read that file");
  std::string url;
  stream.width(kMaxUrlBytes);
  stream >> url;
  return checked_url(setting, url);
}

std::vector<std::string> read_command(const Setting& setting, const fs::path& folder) {
  std::vector<std::string> words;
  for (const Setting& word : setting.items("an argument")) words.push_back(word.text());
  if (words.empty()) setting.refuse("a command is a list of the program and its arguments");
  if (words[0].contains('/')) words[0] = path_from(words[0], folder).lexically_normal();
  return words;
}

notify::Receiver read_receiver(const Setting& item, const fs::path& folder) {
  const Setting::Fields fields = item.fields(
      {"webhook", "webhook_file", "command", "severity", "format", "ca_file", "timeout_s", "retry_for_s"});
  if (fields.count("webhook") + fields.count("webhook_file") + fields.count("command") != 1) {
    item.refuse("a receiver needs exactly one of 'webhook', 'webhook_file' and 'command'");
  }
  notify::Receiver receiver;
  for (const auto& [key, value] : fields) {
    if (fields.contains("command") && (key == "format" || key == "ca_file")) {
      value.refuse("'" + key + "' is for webhooks: remove it from this command");
    }
    if (key == "webhook") receiver.url = checked_url(value, value.text());
    if (key == "webhook_file") receiver.url = url_in_file(value, folder);
    if (key == "command") receiver.command = read_command(value, folder);
    if (key == "ca_file") receiver.ca_file = existing_file(value, folder);
    if (key == "format") receiver.format = static_cast<notify::Format>(value.choice({"slack", "json"}));
    if (key == "timeout_s") receiver.timeout = std::chrono::seconds(value.positive_integer());
    if (key == "retry_for_s") receiver.retry_for = std::chrono::seconds(value.positive_integer());
    if (key == "severity") {
      const auto names = names_of(model::Severity{});
      receiver.severity = static_cast<model::Severity>(value.choice({names.begin(), names.end()}));
    }
  }
  return receiver;
}

}  // namespace

notify::Settings read_notify(const Setting& section, const fs::path& folder) {
  notify::Settings settings;
  for (const auto& [key, value] : section.fields({"receivers", "prometheus"})) {
    if (key == "prometheus") {
      const auto address = notify::listening_address(value.text());
      if (!address) value.refuse(std::string("prometheus must be ") + notify::kListeningAddress);
      settings.prometheus = *address;
      continue;
    }
    const std::vector<Setting> items = value.items("a receiver");
    if (items.size() > kMaxReceivers)
      value.refuse("there are more than " + std::to_string(kMaxReceivers) + " receivers");
    for (const Setting& item : items) settings.receivers.push_back(read_receiver(item, folder));
  }
  return settings;
}

}  // namespace monitor::daemon
