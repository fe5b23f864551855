// The daemon that the dashboard reads, wherever it is.
#pragma once

#include <memory>

#include "gui/state/ssh.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::gui {

// With neither a socket nor a host, it is the daemon of MONITOR_DIR.
struct Places {
  std::filesystem::path socket;
  std::string host;
  std::string monitorctl = "monitorctl";
};

class Source {
 public:
  explicit Source(const Places& places = {})
      : tunnel_(places.host.empty() ? nullptr : std::make_unique<Tunnel>(places.host, places.monitorctl)),
        client_(tunnel_ ? tunnel_->socket() : places.socket),
        label_(places.host) {}

  [[nodiscard]] const query::Client& client() const { return client_; }
  [[nodiscard]] const std::string& label() const { return label_; }  // empty for this machine

  // For the first query, and after a failed one. Only one thread calls it. Throws query::Unreachable.
  void open(const std::stop_token& stop) {
    if (tunnel_) tunnel_->open(stop);
  }

 private:
  std::unique_ptr<Tunnel> tunnel_;
  query::Client client_;
  std::string label_;
};

}  // namespace monitor::gui
