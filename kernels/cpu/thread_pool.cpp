#include "kernels/cpu/thread_pool.hpp"

#include <pthread.h>

#include <csignal>
#include <utility>

namespace monitor::kernels::cpu {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  seat_open_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(std::size_t helpers, const std::function<void(std::size_t)>& work) {
  if (threads_.size() < helpers) grow(helpers);
  std::unique_lock lock(mutex_);
  work_ = &work;
  open_seats_ = helpers;
  for (std::size_t i = 0; i < helpers; ++i) seat_open_.notify_one();
  take_part(0, lock);
  open_seats_ = 0;
  all_done_.wait(lock, [this] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::grow(std::size_t helpers) {
  // A thread inherits the mask, so none of the host's signals can reach it, even at its start.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    while (threads_.size() < helpers) threads_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same job
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void ThreadPool::serve() {
  pthread_setname_np(pthread_self(), "monitor-scan");
  std::unique_lock lock(mutex_);
  while (true) {
    seat_open_.wait(lock, [this] { return stopping_ || open_seats_ > 0; });
    if (stopping_) return;
    take_part(open_seats_--, lock);
    if (busy_ == 0) all_done_.notify_one();
  }
}

void ThreadPool::take_part(std::size_t seat, std::unique_lock<std::mutex>& lock) {
  ++busy_;
  lock.unlock();
  std::exception_ptr error;
  try {
    (*work_)(seat);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  if (error) error_ = error;
  --busy_;
}

}  // namespace monitor::kernels::cpu
