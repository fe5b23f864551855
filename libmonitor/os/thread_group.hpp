#pragma once

#include <future>
#include <list>

namespace monitor::os {

// A thread for each connection. Destruction waits for them all.
class ThreadGroup {
 public:
  template <typename Function>
  void start(Function function) {
    running_.push_back(std::async(std::launch::async, std::move(function)));
  }

  // Joins those that have ended, and counts the others.
  std::size_t count() {
    running_.remove_if(
        [](auto& thread) { return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    return running_.size();
  }
  bool any_running() { return count() > 0; }

 private:
  std::list<std::future<void>> running_;
};

}  // namespace monitor::os
