// The figures that Prometheus scrapes. docs/outputs.md lists them and the bounds on their labels.
#pragma once

#include <functional>
#include <memory>

#include "daemon/notify/outbox.hpp"

namespace monitor::daemon::notify {

// One listening address, and the runs that are shown there. Safe to use from any thread.
class Endpoint {
 public:
  // Throws when it cannot listen. The outbox must outlive it.
  Endpoint(const std::string& address, Outbox& outbox);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  // These three do nothing for a run that was not shown, or found no room.
  void add(const std::string& id, const model::StepRecord& record);
  void add(const std::string& id, const model::Alert& alert);
  void leave(const std::string& id, std::optional<model::Ending> ending);

  // False when there is no room for another run.
  bool show(const model::RunInfo& run);

  // Whether a run has just ended, and a Prometheus that scrapes here has yet to see that.
  [[nodiscard]] bool awaits_scrape() const;

 private:
  class Figures;
  struct Server;

  std::shared_ptr<Figures> figures_;
  std::unique_ptr<Server> server_;
};

}  // namespace monitor::daemon::notify
