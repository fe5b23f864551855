// The daemons that the dashboard reads, wherever they are.
#pragma once

#include <future>
#include <memory>
#include <vector>

#include "gui/state/ssh.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::gui {

// With neither sockets nor hosts, there is the daemon of MONITOR_DIR.
struct Places {
  std::vector<std::string> sockets;
  std::vector<std::string> hosts;
  std::string monitorctl = "monitorctl";
};

// Any thread may use the client, and only one the rest.
class Source {
 public:
  explicit Source(const Places& places = {});

  [[nodiscard]] const query::Client& client() const { return client_; }
  [[nodiscard]] const std::string& label() const { return label_; }  // empty for one daemon on this machine

  // For the first query, and after a failed one. Throws query::Unreachable when no daemon can be reached.
  void open(const std::stop_token& stop);

  // Of several daemons, those that do not answer and why: a run is then shown without their ranks. Logs in to
  // their hosts again, without waiting for that.
  std::vector<std::string> find_absent(const std::stop_token& stop);

 private:
  struct Daemon {
    std::string socket;
    std::unique_ptr<Tunnel> tunnel;
    std::future<void> opening;  // after the tunnel, so that it ends first
    std::string problem;
  };

  static std::vector<Daemon> daemons_at(const Places& places);
  [[nodiscard]] std::vector<std::string> sockets() const;

  std::vector<Daemon> daemons_;
  query::Client client_;
  std::string label_;
};

}  // namespace monitor::gui
