// Keeps a snapshot up to date on a thread of its own, so that drawing never waits for the daemon.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "gui/state/snapshot.hpp"
#include "gui/state/source.hpp"

namespace monitor::gui {

class Feed {
 public:
  // `on_change` is called on the feed's thread after each new snapshot.
  Feed(Source& source, View view, std::function<void()> on_change);

  void show(const View& view);
  [[nodiscard]] std::shared_ptr<const Snapshot> latest() const;

 private:
  void publish(std::shared_ptr<const Snapshot> snapshot);
  void poll(const std::stop_token& stop);
  std::optional<Snapshot> read(const View& view, const Snapshot& known, bool relist,
                               const std::stop_token& stop);

  Source& source_;
  const std::function<void()> on_change_;
  mutable std::mutex mutex_;
  std::condition_variable_any view_changed_;
  View view_;
  std::shared_ptr<const Snapshot> latest_ = std::make_shared<Snapshot>();
  std::jthread thread_;  // last, so that it stops before the rest goes
};

}  // namespace monitor::gui
