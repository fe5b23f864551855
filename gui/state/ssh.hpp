// A daemon on another machine, reached through the user's own ssh and its config.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <stop_token>
#include <string>

#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/descriptor.hpp"

namespace monitor::gui {

// One login does everything, so that the user authenticates once and a name that stands for several login
// nodes stays on one. A shell there runs monitorctl, which starts the daemon and tells where its socket is,
// and the same connection then forwards that socket. The shell's input is ours, so ssh ends when we do.
class Tunnel {
 public:
  // `monitorctl` is a command for the remote shell. Does not connect yet.
  Tunnel(std::string host, std::string monitorctl);
  ~Tunnel();
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;

  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::filesystem::path socket() const { return folder_ / "query"; }

  // Logs in if need be, starts the remote daemon if none runs, and makes socket() lead to it. Blocks for as
  // long as ssh asks its questions. Throws query::Unreachable with what ssh or the remote shell said, and
  // after a failed login repeats that for a growing pause: servers ban those who retry at once.
  void open(const std::stop_token& stop);

 private:
  void log_in();
  void log_out();
  std::string run_status(const std::stop_token& stop);
  void forward(const std::filesystem::path& remote);
  [[nodiscard]] std::string complaint() const;

  const std::string host_;
  const std::string monitorctl_;
  std::filesystem::path folder_;

  pid_t ssh_ = 0;
  os::Descriptor shell_;   // the remote shell's input and output
  os::Descriptor errors_;  // what ssh has printed
  bool forwarded_ = false;

  std::string failure_;
  os::Clock::time_point retry_at_;
  std::chrono::seconds pause_{0};
};

}  // namespace monitor::gui
