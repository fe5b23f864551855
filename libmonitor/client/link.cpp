#include "libmonitor/client/link.hpp"

#include "libmonitor/client/backoff.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/client/watchdog.hpp"
#include "libmonitor/os/launch.hpp"
#include "libmonitor/protocol/alert_message.hpp"

namespace monitor::client {
namespace {

using protocol::Message;
using protocol::Socket;

constexpr std::chrono::milliseconds kProgressInterval{100};

Socket connect_or_start(const os::Paths& paths) {
  paths.prepare_runtime();
  for (int starts = 0;; ++starts) {
    if (Socket socket = Socket::connect(paths.client_socket())) return socket;
    if (starts == os::kMostStarts)
      throw std::runtime_error("monitord does not listen on " + paths.client_socket().string());
    os::start_daemon(paths);
  }
}

}  // namespace

Link::Link(os::Paths paths, const protocol::Hello& hello, const protocol::SharedMemory& memory)
    : paths_(std::move(paths)),
      memory_(memory),
      hello_(hello),
      thread_(os::quiet_thread("monitor-link", [this] { keep_connected(); })) {}

Link::~Link() {
  stopping_ = true;
  bell_.ring();
  thread_.join();
  if (socket_) socket_.finish_sending();
}

void Link::await_greeting(os::Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const auto has_outcome = [&] { return welcomed_ || bad_config_ || failures_ > 0; };
  while (!changed_.wait_for(lock, kLookAfter, has_outcome)) {
    if (os::Clock::now() >= deadline || is_daemon_stopped()) break;
  }
  if (bad_config_) throw Failure(MONITOR_ERROR_CONFIG, *bad_config_);
  hello_.keep_going = 1;
}

bool Link::is_daemon_stopped() const { return os::is_daemon_stopped(paths_); }

Socket Link::request_lane(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  if (!welcomed_ || !same_release_) return {};
  try {
    auto [ours, workers] = Socket::pair();
    if (socket_.send({Message::Type::attach, 0, {device}}, {workers.get()})) return std::move(ours);
    return {};
  } catch (const std::system_error&) {
    return {};  // with no descriptor left, the client scans
  }
}

std::optional<std::string> Link::close(os::Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  // The first failure may be that of an attempt that began before now.
  const int hopeless = failures_ + 2;
  closing_ = true;
  bell_.ring();
  if (!changed_.wait_until(lock, deadline, [&] { return closed_ || failures_ >= hopeless; })) {
    return "the daemon did not answer in time";
  }
  if (closed_) return std::nullopt;
  return outage_ && outage_->cause == last_failure_ ? kSaidEarlier : last_failure_;
}

void Link::keep_connected() {
  constexpr auto kPauseWhileClosing = std::chrono::milliseconds(20);
  Backoff backoff;
  while (!stopping_) {
    backoff.attempt();
    std::optional<std::string> failure;
    try {
      converse();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    if (failure) note_failure(*failure);
    {
      const std::scoped_lock lock(mutex_);
      welcomed_ = false;
      if (closed_ || bad_config_ || stopping_) return;
      socket_ = {};
      if (failure) {
        ++failures_;
        last_failure_ = *failure;
      }
    }
    changed_.notify_all();
    backoff.ended();
    protocol::wait_readable({bell_.get()}, closing_ ? kPauseWhileClosing : backoff.remaining());
    bell_.clear();
  }
}

// One line for an outage, however many attempts fail and however each of them words it.
void Link::note_failure(const std::string& cause) {
  if (outage_ || stopping_) return;
  say_not_stored(cause);
  const protocol::Journal& journal = memory_->journal;
  const std::scoped_lock lock(mutex_);
  outage_ = {cause, std::max(protocol::load(journal.published), protocol::load(journal.stored) + 1)};
}

void Link::note_progress(bool is_closed) {
  if (!outage_ || (!is_closed && protocol::load(memory_->journal.stored) < outage_->ends_with)) return;
  say("steps are being stored again");
  const std::scoped_lock lock(mutex_);
  outage_.reset();
}

void Link::converse() {
  {
    Socket socket = connect_or_start(paths_);
    const std::scoped_lock lock(mutex_);
    socket_ = std::move(socket);
    socket_.send(hello_, memory_.file().descriptor());  // a daemon that has hung up may have left its reason
  }
  bool asked_to_close = false;
  while (!stopping_ && !socket_.at_end()) {
    if (closing_ && !asked_to_close) asked_to_close = socket_.send({Message::Type::close});
    protocol::wait_readable({socket_.get(), bell_.get()},
                            outage_ ? kProgressInterval : std::chrono::hours(1));
    bell_.clear();
    note_progress(false);
    while (const auto message = socket_.receive()) {
      if (!handle(*message)) return;
    }
  }
}

bool Link::handle(const Message& message) {
  const std::string text = message.text.str();
  if (message.type == Message::Type::failed) throw std::runtime_error("monitord: " + text);
  if (message.type == Message::Type::notice) say(text);
  if (message.type == Message::Type::alert) inbox_.add(protocol::alert_in(message));
  if (message.type == Message::Type::closed) note_progress(true);
  if (message.type == Message::Type::welcome && std::exchange(release_, text) != text &&
      text != MONITOR_VERSION_TEXT) {
    say("scanning in process: monitord is release " + text +
        " and this library " MONITOR_VERSION_TEXT "; run `monitorctl stop` once its runs have ended");
  }

  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
  if (message.type == Message::Type::welcome) {
    welcomed_ = true;
    same_release_ = text == MONITOR_VERSION_TEXT;  // another one's scan might differ in the last bit
    policy_ = static_cast<model::PlacementPolicy>(message.number);
  } else if (message.type == Message::Type::bad_config) {
    // When opening has stopped waiting, the next greeting asks the daemon to keep going.
    if (hello_.keep_going == 0) bad_config_ = text;
    return false;
  } else if (message.type == Message::Type::closed) {
    closed_ = true;
  }
  return !closed_;
}

}  // namespace monitor::client
