// The `notify` section of a config. docs/outputs.md explains each key.
#pragma once

#include <arpa/inet.h>

#include <charconv>
#include <chrono>
#include <string>
#include <vector>

#include "libmonitor/model/events.hpp"

namespace monitor::daemon::notify {

// `slack` has only the keys that Slack documents. `json` adds the alerts' fields.
enum class Format : std::uint8_t { slack, json };

// A webhook, or else a command.
struct Receiver {
  std::string url;  // a secret: it goes into no log, answer or file
  std::string ca_file;
  Format format = Format::slack;
  std::vector<std::string> command;
  model::Severity severity = model::Severity::warning;  // the least that it hears of
  std::chrono::seconds timeout{30};
  std::chrono::seconds retry_for{3600};

  bool operator==(const Receiver&) const = default;
};

struct Settings {
  std::vector<Receiver> receivers;
  std::string prometheus;  // ADDRESS:PORT, or empty
};

inline constexpr const char* kListeningAddress = "a port, or an IPv4 address and a port such as 0.0.0.0:9464";

// ADDRESS:PORT, or nothing for bad text. A bare port is on the loopback address.
inline std::optional<std::string> listening_address(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  std::string host = colon == std::string::npos ? "localhost" : text.substr(0, colon);
  if (host == "localhost") host = "127.0.0.1";
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.c_str() + (colon + 1), text.c_str() + text.size(), port);
  in_addr address{};
  if (error != std::errc() || *end != '\0' || port == 0 ||
      ::inet_pton(AF_INET, host.c_str(), &address) != 1) {
    return std::nullopt;
  }
  return host + ":" + std::to_string(port);
}

}  // namespace monitor::daemon::notify
