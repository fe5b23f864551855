#include "gui/state/feed.hpp"

#include <chrono>

namespace monitor::gui {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLivePeriod{100};
constexpr std::chrono::milliseconds kListPeriod{1000};

}  // namespace

Feed::Feed(query::Client client, View view, std::function<void()> on_change)
    : client_(std::move(client)),
      on_change_(std::move(on_change)),
      view_(std::move(view)),
      thread_([this](const std::stop_token& stop) { poll(stop); }) {}

void Feed::show(const View& view) {
  const std::lock_guard lock(mutex_);
  if (view == view_) return;
  view_ = view;
  view_changed_.notify_one();
}

std::shared_ptr<const Snapshot> Feed::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Feed::poll(const std::stop_token& stop) {
  Clock::time_point list_due = Clock::now();
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const View view = view_;
    const std::shared_ptr<const Snapshot> known = latest_;
    lock.unlock();

    const bool relist = Clock::now() >= list_due;
    if (relist) list_due = Clock::now() + kListPeriod;
    if (auto next = refresh(client_, view, *known, relist)) {
      auto snapshot = std::make_shared<const Snapshot>(std::move(*next));
      lock.lock();
      latest_ = std::move(snapshot);
      lock.unlock();
      on_change_();
    }

    lock.lock();
    const bool eager = latest_->live() && latest_->connection == Connection::connected;
    view_changed_.wait_for(lock, stop, eager ? kLivePeriod : kListPeriod, [&] { return view_ != view; });
  }
}

}  // namespace monitor::gui
