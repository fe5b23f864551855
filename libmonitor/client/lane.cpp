#include "libmonitor/client/lane.hpp"

#include "libmonitor/client/error.hpp"

namespace monitor::client {
namespace {

using namespace std::chrono_literals;
using model::Placement;
using protocol::Message;

constexpr auto kReleaseWait = 200ms;
constexpr auto kPauseAfterRefusal = 5s;
constexpr auto kLeastPatience = 10s;

}  // namespace

template <typename Condition>
bool Lane::await(os::Clock::time_point deadline, Condition condition) {
  while (!condition()) {
    const auto remaining = deadline - os::Clock::now();
    if (remaining <= 0s) return false;
    protocol::wait_readable({socket_.get()}, remaining);
    read_messages();
  }
  return true;
}

Placement Lane::attach(const std::string& device, os::Clock::duration first_wait) {
  // The worker should outlast the pauses between steps, however slow the trainer is.
  const auto now = os::Clock::now();
  const auto patience =
      std::max<os::Clock::duration>(kLeastPatience, 3 * (now - std::exchange(last_step_, now)));
  protocol::store(shared_.hand_off.patience_ms, patience / 1ms);

  read_messages();
  const bool is_first = !std::exchange(has_asked_, true);
  if (state_ == State::closed && backoff_.remaining() <= 0s) {
    replace_socket(link_.request_lane(device));
    why_not_ = socket_ ? Placement::worker_starting : Placement::daemon_away;
    if (!socket_) return why_not_;
    state_ = State::starting;
    backoff_.attempt();
    watchdog_.reset();
    introduced_.clear();
    plan_version_ = 0;
    if (is_first) await_worker(now + first_wait);
  }
  return attached() ? Placement::daemon : why_not_;
}

void Lane::await_worker(os::Clock::time_point deadline) {
  const auto has_answered = [&] { return state_ != State::starting; };
  while (!await(std::min(deadline, os::Clock::now() + kLookAfter), has_answered)) {
    if (os::Clock::now() >= deadline || link_.is_daemon_stopped() || watchdog_.is_worker_halted()) return;
  }
}

std::uint64_t Lane::offer(const Allocations& allocations, os::Clock::duration allowance) {
  if (plan_version_ != allocations.plan_version()) {
    plan_version_ = allocations.plan_version();
    plan_ = protocol::write(shared_.plans, allocations.encoded_plan());
    for (const Export* exported : allocations.exports()) {
      if (attached() && introduced_.insert(exported->generation).second)
        introduce(*exported, allocations.space());
    }
  }
  ++ticket_;
  shared_.offers[ticket_ % protocol::kOffers] = plan_;
  watchdog_.watch(ticket_, allowance);
  protocol::store(shared_.hand_off.offered, ticket_);
  if (protocol::load(shared_.hand_off.worker_asleep) != 0) send({Message::Type::wake});
  if (!attached()) shared_.hand_off.revoke_up_to(ticket_, why_not_);
  return ticket_;
}

void Lane::hand_over(std::uint64_t ticket) {
  protocol::store(shared_.hand_off.ready, ticket);
  // The watchdog cannot wake this thread, so it looks up now and then.
  while (!await(os::Clock::now() + 5ms, [&] { return !shared_.hand_off.is_open(ticket); })) {
  }
}

void Lane::release(const std::vector<std::uint64_t>& generations, bool wait) {
  if (generations.empty()) return;
  last_released_ = 0;
  std::uint64_t last_sent = 0;
  for (const std::uint64_t generation : generations) {
    if (introduced_.erase(generation) == 0) continue;
    if (sweeper_) sweeper_->forget(generation);
    last_sent = generation;
    send({Message::Type::release, generation});
  }
  const auto unmapped = [&] { return !attached() || last_released_ == last_sent; };
  if (wait && !await(os::Clock::now() + kReleaseWait, unmapped)) leave(Placement::daemon_late);
}

void Lane::leave(Placement because) {
  if (state_ == State::closed || state_ == State::leaving) return;
  state_ = State::leaving;
  why_not_ = because;
  if (because == Placement::no_room) evict();
  shared_.hand_off.revoke_up_to(ticket_, because);
  sweeper_.reset();
  socket_.finish_sending();
}

void Lane::leave_and_wait(Placement because) {
  const bool was_attached = attached();
  leave(because);
  if (was_attached) await(os::Clock::now() + kReleaseWait, [&] { return state_ == State::closed; });
}

void Lane::evict() {
  const std::scoped_lock lock(socket_mutex_);
  if (!socket_) return;
  protocol::HandOff& hand_off = shared_.hand_off;
  protocol::store(hand_off.revoked_because,
                  static_cast<std::uint64_t>(Placement::no_room));  // for the worker
  hand_off.revoke_up_to(protocol::load(hand_off.offered), Placement::no_room);
  socket_.finish_sending();
}

void Lane::replace_socket(protocol::Socket socket) {
  const std::scoped_lock lock(socket_mutex_);
  socket_ = std::move(socket);
}

// A descriptor is closed as soon as it is sent, so the trainer never has more than one of them open.
void Lane::introduce(const Export& exported, const AddressSpace& space) {
  const auto& [generation, region, handle] = exported;
  try {
    if (!sweeper_) sweeper_.emplace(space, socket_, shared_.hand_off);
  } catch (const std::system_error&) {  // no thread or descriptor is left
    leave(Placement::private_memory);
    return;
  }
  if (region.is_chunk() || handle->kind == protocol::Handle::Kind::memory_file) {
    const protocol::Chunk chunk{region.reservation.base, region.reservation.bytes, region.range.base,
                                region.range.bytes};
    if (const os::Descriptor file = space.open(region)) {
      send(region.is_chunk() ? chunk_message(generation, chunk)
                             : Message{Message::Type::descriptor, generation},
           {file.get()});
    } else {
      leave(Placement::private_memory);
    }
  }
  // Only now, so that the worker cannot hear of the region's end before it has heard of the region.
  if (sweeper_) sweeper_->watch(generation, region);
}

void Lane::send(const Message& message, std::initializer_list<int> descriptors) {
  if (!attached()) return;
  // A burst can fill the socket of a healthy worker.
  const auto sent = [&] { return !attached() || socket_.send(message, descriptors); };
  for (const auto deadline = os::Clock::now() + kReleaseWait; !await(os::Clock::now() + 1ms, sent);) {
    if (os::Clock::now() > deadline) leave(Placement::daemon_late);
  }
}

void Lane::read_messages() {
  if (state_ == State::closed) return;
  if (watchdog_.missed()) leave(Placement::daemon_late);
  while (const auto message = socket_.receive()) {
    if (message->type == Message::Type::attached && state_ == State::starting) {
      state_ = State::attached;
    } else if (message->type == Message::Type::worker) {
      watchdog_.set_worker(static_cast<std::int64_t>(message->number));
    } else if (message->type == Message::Type::released) {
      last_released_ = message->number;
    } else if (message->type == Message::Type::idle) {
      leave(Placement::worker_starting);
    } else if (message->type == Message::Type::failed) {
      leave(Placement::worker_refused);
      const std::string complaint = message->text.str();
      if (std::exchange(last_complaint_, complaint) != complaint) say("scanning in process: " + complaint);
    }
  }
  if (!socket_.at_end()) return;
  leave(Placement::daemon_away);
  state_ = State::closed;
  replace_socket({});
  const bool refused = why_not_ == Placement::worker_refused || why_not_ == Placement::private_memory;
  backoff_.ended(refused ? kPauseAfterRefusal : 0s);
}

}  // namespace monitor::client
