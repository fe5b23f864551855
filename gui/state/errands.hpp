// Slow questions, such as a heat map's, asked by the panel that shows the answer and never on its thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "libmonitor/os/clock.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::gui {

// A few threads that do what is posted, in order.
class Errands {
 public:
  // `wake` is called on one of those threads after each errand and reminder.
  explicit Errands(std::function<void()> wake);

  void post(std::move_only_function<void()> errand);
  void remind(os::Clock::time_point when);

  // Waits until every errand is done. Returns whether any was posted since the last call.
  bool finish();

 private:
  void work(const std::stop_token& stop);

  const std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::move_only_function<void()>> waiting_;
  std::size_t unfinished_ = 0;
  bool posted_ = false;
  std::optional<os::Clock::time_point> reminder_;
  std::vector<std::jthread> threads_;  // last, so that they stop before the rest goes
};

struct Question {
  std::string subject;  // an answer about another subject would mislead, and is dropped at once
  std::string framing;  // such as the range of steps: the old answer is shown until the new one is there
  std::uint64_t revision = 0;  // of the run
};

// One question that a panel puts in every frame, and its latest answer. At most one request is under way,
// so a drag costs as many as the daemon can answer and ends with the right one.
template <class Answer>
class Inquiry {
 public:
  // Null until there is an answer. `work` runs on another thread, and so must capture by value.
  template <class Work>
  const Answer* ask(Errands& errands, const Question& question, Work work) {
    collect();
    if (question.subject != subject_) {
      subject_ = question.subject;
      answer_.reset();
      problem_.clear();
      asked_.reset();
    }
    if (pending_.valid()) return answer_.get();
    if (asked_ && asked_->framing == question.framing) {
      if (asked_->revision == question.revision && !retry_) return answer_.get();
      if (os::Clock::now() < rest_until_) {
        errands.remind(rest_until_);
        return answer_.get();
      }
    }
    asked_ = question;
    started_ = os::Clock::now();
    std::packaged_task<Answer()> task(std::move(work));
    pending_ = task.get_future();
    errands.post(std::move(task));
    return answer_.get();
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] std::uint64_t serial() const { return serial_; }  // changes with the answer

 private:
  void collect() {
    using namespace std::chrono_literals;
    if (!pending_.valid() || pending_.wait_for(0s) != std::future_status::ready) return;
    std::future<Answer> done = std::move(pending_);
    if (!asked_) return;  // the subject has changed meanwhile
    // Following a live run takes at most a fifth of the daemon's time, which the trainer needs too.
    const auto now = os::Clock::now();
    rest_until_ = now + std::clamp<os::Clock::duration>(4 * (now - started_), 200ms, 5s);
    retry_ = false;
    try {
      answer_ = std::make_unique<const Answer>(done.get());
      problem_.clear();
      ++serial_;
    } catch (const query::Unreachable& error) {
      problem_ = error.what();
      retry_ = true;
      rest_until_ = now + 2s;
    } catch (const std::exception& error) {
      problem_ = error.what();
      answer_.reset();
    }
  }

  std::string subject_;
  std::optional<Question> asked_;
  std::future<Answer> pending_;
  os::Clock::time_point started_;
  os::Clock::time_point rest_until_;
  bool retry_ = false;

  std::unique_ptr<const Answer> answer_;
  std::string problem_;
  std::uint64_t serial_ = 0;
};

}  // namespace monitor::gui
