#include "gui/state/errands.hpp"

#include <utility>

namespace monitor::gui {
namespace {

// One slow answer then holds up no other.
constexpr int kThreads = 2;

}  // namespace

Errands::Errands(std::function<void()> wake) : wake_(std::move(wake)) {
  threads_.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void Errands::post(std::move_only_function<void()> errand) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(errand));
  ++unfinished_;
  posted_ = true;
  changed_.notify_all();
}

void Errands::remind(os::Clock::time_point when) {
  const std::lock_guard lock(mutex_);
  if (reminder_ && *reminder_ <= when) return;
  reminder_ = when;
  changed_.notify_all();
}

bool Errands::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unfinished_ == 0; });
  return std::exchange(posted_, false);
}

void Errands::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (!waiting_.empty()) {
      std::move_only_function<void()> errand = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      errand();
      wake_();
      lock.lock();
      --unfinished_;
      changed_.notify_all();
    } else if (reminder_ && *reminder_ <= os::Clock::now()) {
      reminder_.reset();
      wake_();
    } else {
      const auto reminder = reminder_;
      changed_.wait_until(lock, stop, reminder.value_or(os::Clock::now() + std::chrono::hours(1)),
                          [&] { return !waiting_.empty() || reminder_ != reminder; });
    }
  }
}

}  // namespace monitor::gui
