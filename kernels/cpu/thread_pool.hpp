// Threads that help a caller through a list of tasks.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace monitor::kernels::cpu {

// Its threads block every signal, and keep the floating-point mode of the call that started them.
class ThreadPool {
 public:
  ThreadPool() = default;
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Calls work(0) here, and work(1) to work(helpers) on other threads, and rethrows what one of them throws.
  // A helper that has not woken by the time work(0) returns is left out, so any one call must be able to
  // finish the job.
  void run(std::size_t helpers, const std::function<void(std::size_t)>& work);

 private:
  void grow(std::size_t helpers);
  void serve();
  void take_part(std::size_t seat, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable seat_open_;
  std::condition_variable all_done_;
  const std::function<void(std::size_t)>* work_ = nullptr;
  std::size_t open_seats_ = 0;
  std::size_t busy_ = 0;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace monitor::kernels::cpu
