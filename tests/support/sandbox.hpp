// A history, and so a daemon, of one test's own.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "libmonitor/os/paths.hpp"

namespace monitor::test {

// Points MONITOR_DIR at a fresh folder. At the end it kills that folder's daemon and deletes everything.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  [[nodiscard]] const os::Paths& paths() const { return paths_; }

  // Writes a file under root() and returns its path.
  [[nodiscard]] std::filesystem::path write(const std::string& name, const std::string& text) const;

  [[nodiscard]] pid_t daemon_pid() const;  // 0 when none listens
  [[nodiscard]] std::vector<pid_t> worker_pids() const;

 private:
  std::filesystem::path root_;
  os::Paths paths_;
};

}  // namespace monitor::test
