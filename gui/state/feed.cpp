#include "gui/state/feed.hpp"

#include <algorithm>
#include <chrono>
#include <future>

namespace monitor::gui {
namespace {

using os::Clock;

constexpr std::chrono::milliseconds kLivePeriod{50};
constexpr std::chrono::milliseconds kListPeriod{1000};
constexpr std::chrono::seconds kPatience{2};

}  // namespace

Feed::Feed(Source& source, View view, std::function<void()> on_change)
    : source_(source),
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

std::optional<Snapshot> Feed::read(const View& view, const Snapshot& known, bool relist,
                                   const std::stop_token& stop) {
  try {
    if (known.connection != Connection::connected) source_.open(stop);
  } catch (const query::Unreachable& error) {
    return lose_connection(view, known, error.what());
  }
  std::vector<std::string> absent = relist ? source_.find_absent(stop) : known.absent;
  // With a daemon more or fewer, a job's merged steps and alerts are others.
  const bool starts_over = absent != known.absent;
  std::optional<Snapshot> stale =
      starts_over ? lose_connection(view, known, "the daemons have changed") : std::nullopt;
  std::optional<Snapshot> next = refresh(source_.client(), view, stale ? *stale : known, relist);
  if (next) next->absent = std::move(absent);
  return next;
}

void Feed::publish(std::shared_ptr<const Snapshot> snapshot) {
  {
    const std::lock_guard lock(mutex_);
    if (snapshot == latest_) return;
    latest_ = std::move(snapshot);
  }
  on_change_();
}

void Feed::poll(const std::stop_token& stop) {
  Clock::time_point list_due = Clock::now();
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const View view = view_;
    const std::shared_ptr<const Snapshot> known = latest_;
    lock.unlock();

    const Clock::time_point start = Clock::now();
    const bool relist = start >= list_due || known->connection != Connection::connected;
    if (relist) list_due = start + kListPeriod;
    // A daemon that is stopped or swamped takes the question, and says nothing until the client gives up.
    auto answer =
        std::async(known->connection == Connection::connected ? std::launch::async : std::launch::deferred,
                   [&] { return read(view, *known, relist, stop); });
    if (answer.wait_for(kPatience) == std::future_status::timeout) {
      auto overdue = std::make_shared<Snapshot>(*known);
      overdue->is_overdue = true;
      publish(std::move(overdue));
    }
    std::optional<Snapshot> next = answer.get();
    publish(next ? std::make_shared<const Snapshot>(std::move(*next)) : known);

    lock.lock();
    const bool eager = latest_->live() && latest_->connection == Connection::connected;
    // A step of thousands of tensors is slow to read, and the trainer needs the daemon too.
    const auto rest = std::clamp<Clock::duration>(3 * (Clock::now() - start), kLivePeriod, kListPeriod);
    view_changed_.wait_for(lock, stop, eager ? rest : kListPeriod, [&] { return view_ != view; });
  }
}

}  // namespace monitor::gui
