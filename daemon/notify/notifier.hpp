// Gets the word out. It stands between the ingest side and the history, and passes on what goes by.
#pragma once

#include <map>
#include <set>

#include "daemon/ingest/sink.hpp"
#include "daemon/notify/prometheus.hpp"

namespace monitor::daemon::notify {

// It must outlive its sinks.
class Notifier : public RunSinks {
 public:
  // Every run is shown at the address `prometheus`, unless that is empty. Throws when it cannot listen there.
  Notifier(RunSinks& recorders, const os::Paths& paths, const std::string& prometheus);

  std::unique_ptr<RunSink> open(const model::RunInfo& run, const std::filesystem::path& config) override;

  void take_over(const Outbox::ReceiversIn& receivers_in) { outbox_.take_over(receivers_in); }

  // Whether someone would miss an alert if the daemon left now.
  [[nodiscard]] bool is_busy();

 private:
  class Sink;

  bool note_storing(const std::string& id, bool works);  // returns whether that is news
  Endpoint& endpoint_at(const std::string& address);

  RunSinks& recorders_;
  const std::string prometheus_;
  Outbox outbox_;
  std::mutex mutex_;
  std::map<std::string, Endpoint> endpoints_;  // under mutex_; each stays until the daemon exits
  std::set<std::string> unstorable_;           // under mutex_: the runs whose last commit failed
};

}  // namespace monitor::daemon::notify
