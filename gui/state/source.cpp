#include "gui/state/source.hpp"

namespace monitor::gui {

Source::Source(const Places& places) : daemons_(daemons_at(places)), client_(sockets()) {
  if (places.hosts.size() == 1) label_ = places.hosts.front();
  if (daemons_.size() > 1) label_ = std::to_string(daemons_.size()) + " daemons";
}

std::vector<Source::Daemon> Source::daemons_at(const Places& places) {
  std::vector<Daemon> daemons;
  daemons.reserve(places.sockets.size() + places.hosts.size());
  for (const std::string& socket : places.sockets) daemons.push_back({socket});
  for (const std::string& host : places.hosts) {
    auto tunnel = std::make_unique<Tunnel>(host, places.monitorctl);
    daemons.push_back({tunnel->socket(), std::move(tunnel)});
  }
  return daemons;
}

std::vector<std::string> Source::sockets() const {
  std::vector<std::string> sockets;
  sockets.reserve(daemons_.size());
  for (const Daemon& daemon : daemons_) sockets.push_back(daemon.socket);
  return sockets;
}

void Source::open(const std::stop_token& stop) {
  std::size_t failures = 0;
  // One after another, since each ssh may have questions for the user.
  for (Daemon& daemon : daemons_) {
    try {
      if (daemon.opening.valid()) daemon.opening.get();
      if (daemon.tunnel) daemon.tunnel->open(stop);
    } catch (const query::Unreachable& error) {
      daemon.problem = error.what();
      if (++failures == daemons_.size()) throw;
    }
  }
}

std::vector<std::string> Source::find_absent(const std::stop_token& stop) {
  std::vector<std::string> absent;
  if (daemons_.size() < 2) return absent;
  for (Daemon& daemon : daemons_) {
    try {
      if (daemon.opening.valid() &&
          daemon.opening.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        daemon.opening.get();
      }
    } catch (const query::Unreachable& error) {
      daemon.problem = error.what();
    }
    try {
      std::ignore = query::Client(std::filesystem::path(daemon.socket)).status();
      daemon.problem.clear();
    } catch (const std::exception& error) {
      if (daemon.problem.empty()) {
        daemon.problem = daemon.tunnel ? "ssh " + daemon.tunnel->host() + ": no answer" : error.what();
      }
      absent.push_back(daemon.problem);
      if (!daemon.tunnel || daemon.opening.valid()) continue;
      daemon.opening =
          std::async(std::launch::async, [&tunnel = *daemon.tunnel, stop] { tunnel.open(stop); });
    }
  }
  return absent;
}

}  // namespace monitor::gui
