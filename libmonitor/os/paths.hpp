// Where one daemon keeps its history and its sockets.
#pragma once

#include <filesystem>

namespace monitor::os {

struct Paths {
  std::filesystem::path history;
  std::filesystem::path runtime;  // local to this machine, and named after `history`

  // For `directory`, or else MONITOR_DIR, or else $XDG_STATE_HOME/libmonitor. Creates nothing.
  static Paths resolve(const std::filesystem::path& directory = {});

  // Creates `runtime` for this user alone. Throws if it exists and someone else can enter it.
  void prepare_runtime() const;

  [[nodiscard]] std::filesystem::path client_socket() const { return runtime / "client.sock"; }
  [[nodiscard]] std::filesystem::path query_socket() const { return runtime / "query.sock"; }
  [[nodiscard]] std::filesystem::path log_file() const { return runtime / "monitord.log"; }
  [[nodiscard]] std::filesystem::path pid_file() const { return runtime / "monitord.pid"; }
};

// The variable's value, or an empty string when it is not set.
std::string environment(const char* name);

// Whether MONITOR_DISABLE is set to anything but nothing, 0, false, no or off.
bool is_disabled();

}  // namespace monitor::os
