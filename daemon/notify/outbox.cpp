#include "daemon/notify/outbox.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <utility>

#include "libmonitor/model/text.hpp"

namespace monitor::daemon::notify {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxWaiting = 1000;
constexpr std::size_t kMaxRecent = 256;
constexpr std::size_t kMaxIdleQueues = 64;
constexpr std::size_t kMaxInOnePost = 10;  // Slack cuts a text at 40,000 characters
constexpr int kAttemptsAfterRefusal = 3;
constexpr auto kBetweenPosts = 1s;  // Slack's rate limit
constexpr auto kFirstPause = 1s;
constexpr auto kLongestPause = 300s;
constexpr auto kLastCall = 3s;  // less than the next daemon waits for this one to leave

std::string title_of(const Receiver& receiver) {
  return model::printable(receiver.command.empty() ? "the webhook at " + host_of(receiver.url)
                                                   : "the command " + receiver.command.front());
}

void discard(const std::filesystem::path& file) {
  std::error_code ignored;
  std::filesystem::remove(file, ignored);
}

}  // namespace

// A run that connects again repeats what was not stored, and ranks that are runs of their own see the same
// gradients. The same rank in another process is a new launch: launchers reuse their jobs' names.
bool Outbox::Queue::is_repeat(const Notice& notice) {
  const model::RunInfo& run = notice.run;
  std::string gist = fmt::format("{} {} {}", run.job, run.attempt, model::line_of(notice.alert));
  const auto last = std::ranges::find(recent.rbegin(), recent.rend(), gist, &Told::gist);
  if (last != recent.rend() && (last->run_id == run.id || (run.world_size == 1 && last->rank != run.rank))) {
    return true;
  }
  if (recent.size() == kMaxRecent) recent.pop_front();
  recent.push_back({std::move(gist), run.id, run.rank});
  return false;
}

Outbox::~Outbox() {
  const std::scoped_lock lock(mutex_);
  last_call_ = os::Clock::now() + kLastCall;
  stopping_ = true;
  wake_.notify_all();
}

void Outbox::add(const Receiver& receiver, const Notice& notice, const Complain& complain) {
  queue_up(receiver, {notice, complain, os::Clock::now() + receiver.retry_for,
                      spool(paths_.runtime, receiver, notice)});
}

void Outbox::take_over(const ReceiversIn& receivers_in) {
  std::map<std::string, std::vector<Receiver>> configs;
  for (const auto& [notice, addressee, expires_ns, file] : read_spool(paths_.runtime)) {
    try {
      const std::chrono::nanoseconds left(expires_ns - os::wall_time_ns());
      if (left < 0s) throw std::runtime_error("its time is up");
      if (!configs.contains(notice.config)) configs[notice.config] = receivers_in(notice.config);
      const std::vector<Receiver>& receivers = configs[notice.config];
      const auto receiver = std::ranges::find(receivers, addressee, fingerprint);
      if (receiver == receivers.end()) throw std::runtime_error("its config no longer names the receiver");
      queue_up(*receiver, {notice, [](const std::string&) {}, os::Clock::now() + left, file});
    } catch (const std::exception& error) {
      spdlog::error("gave up on an earlier daemon's notice ({}): {}", error.what(), line_of(notice));
      discard(file);
    }
  }
}

void Outbox::queue_up(const Receiver& receiver, Letter letter) {
  const std::scoped_lock lock(mutex_);
  if (queues_.size() > kMaxIdleQueues) queues_.remove_if([](const Queue& each) { return !each.has_thread; });
  const auto found = std::ranges::find(queues_, receiver, &Queue::receiver);
  Queue& queue = found != queues_.end() ? *found : queues_.emplace_back(receiver);
  if (queue.is_repeat(letter.notice)) {
    discard(letter.file);
    return;
  }

  queue.letters.push_back(std::move(letter));
  ++counts_.waiting;
  if (queue.letters.size() > kMaxWaiting) {
    const auto oldest_of_mildest =
        std::ranges::min_element(queue.letters.begin() + queue.in_flight, queue.letters.end(), {},
                                 [](const Letter& each) { return each.notice.alert.severity; });
    give_up(queue, oldest_of_mildest - queue.letters.begin(), "too many are waiting");
  }
  if (queue.has_thread) return;
  threads_.any_running();
  try {
    threads_.start([this, &queue] { drain(queue); });
    queue.has_thread = true;
    spdlog::info("telling {}", title_of(receiver));
  } catch (const std::system_error& error) {
    give_up(queue, 0, error.what());
  }
}

Outbox::Counts Outbox::counts() {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

void Outbox::drain(Queue& queue) {
  std::unique_lock lock(mutex_);
  std::chrono::seconds backoff = kFirstPause;
  for (int refusals = 0; !queue.letters.empty();) {
    const bool is_last_call = stopping_;
    const auto setback = attempt(queue, lock);
    const std::size_t tried = std::exchange(queue.in_flight, 0);
    std::chrono::seconds pause = queue.receiver.command.empty() ? kBetweenPosts : 0s;
    if (setback && is_last_call) break;
    if (setback) {
      pause = std::min(std::max(backoff, setback->retry_after), kLongestPause);
      backoff = 2 * pause;
      refusals = setback->is_refusal ? refusals + 1 : 0;
      for (std::size_t place = tried; place-- > 0;) {
        if (refusals >= kAttemptsAfterRefusal || os::Clock::now() + pause > queue.letters[place].expires) {
          give_up(queue, place, setback->cause);
        }
      }
    } else {
      for (std::size_t place = 0; place < tried; ++place) discard(queue.letters[place].file);
      queue.letters.erase(queue.letters.begin(), queue.letters.begin() + tried);
      counts_.waiting -= tried;
      counts_.delivered += tried;
      spdlog::info("told {} of {}", title_of(queue.receiver), model::counted(tried, "alert"));
      backoff = kFirstPause;
      refusals = 0;
    }
    if (setback && queue.letters.empty()) break;
    wake_.wait_for(lock, pause, [&] { return stopping_; });
  }
  queue.has_thread = false;
}

std::optional<Setback> Outbox::attempt(Queue& queue, std::unique_lock<std::mutex>& lock) {
  const Receiver& receiver = queue.receiver;
  const Abandon abandon = [this] { return os::Clock::now() > last_call_.load(); };
  if (abandon()) return Setback{"the daemon is stopping"};
  queue.in_flight = std::min(queue.letters.size(), receiver.command.empty() ? kMaxInOnePost : 1);
  std::vector<Notice> notices(queue.in_flight);
  for (std::size_t i = 0; i < notices.size(); ++i) notices[i] = queue.letters[i].notice;

  lock.unlock();
  auto setback = receiver.command.empty() ? post(receiver, notices, abandon)
                                          : run_command(receiver, notices.front(), paths_.history, abandon);
  lock.lock();

  const std::string cause = setback ? setback->cause : "";
  if (std::exchange(queue.last_cause, cause) != cause && setback) {
    const std::string line = fmt::format("cannot tell {}: {}; trying again", title_of(receiver), cause);
    spdlog::warn("{}", line);
    queue.letters.back().complain(line);
  }
  return setback;
}

void Outbox::give_up(Queue& queue, std::size_t place, const std::string& cause) {
  spdlog::error("gave up on {} ({}), which has not heard: {}", title_of(queue.receiver), cause,
                line_of(queue.letters[place].notice));
  discard(queue.letters[place].file);
  queue.letters.erase(queue.letters.begin() + place);
  --counts_.waiting;
  ++counts_.lost;
}

}  // namespace monitor::daemon::notify
