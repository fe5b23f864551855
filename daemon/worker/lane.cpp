#include "daemon/worker/lane.hpp"

#include <spdlog/spdlog.h>

#include <map>

#include "daemon/worker/chunks.hpp"
#include "daemon/worker/device.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

using namespace std::chrono_literals;
using protocol::load;
using protocol::Message;

// The trainer's GPU stands still from "ready" until we notice. Short steps are polled without a pause, and
// longer ones while they are due. Otherwise naps spare a core, and cost at most a thousandth of a step.
constexpr auto kBusyPolling = 2ms;
constexpr int kDueShare = 32;  // a step is due within this part of the last one's time, either side of it
constexpr os::Clock::duration kShortestNap = 40us;
constexpr os::Clock::duration kLongestNap = 2ms;
constexpr std::uint64_t kLongestPatienceMs = 3'600'000;

std::unique_ptr<Device> make_device(const std::string& name, [[maybe_unused]] protocol::Shared& shared) {
  if (name == protocol::kHostDevice) return make_host_device();
#if MONITOR_WITH_CUDA
  return make_cuda_device(shared.worker_detail);
#else
  throw std::runtime_error("monitord was built without CUDA");
#endif
}

class Lane {
 public:
  Lane(const std::string& device, protocol::Socket& socket, const protocol::SharedMemory& memory)
      : socket_(socket),
        trainer_(socket.watch_peer()),
        memory_(memory),
        hand_off_(memory->hand_off),
        device_(make_device(device, *memory)) {}

  void serve() {
    socket_.send({Message::Type::attached});
    for (;;) {
      // Read first: the messages that a step depends on were sent before it became ready.
      const std::uint64_t ticket = load(hand_off_.ready);
      const bool is_ready = hand_off_.is_open(ticket);
      // The trainer's host is mostly ahead, so tensors that have moved are found while its GPU still works.
      const std::uint64_t next = load(hand_off_.done) / 2 + 1;
      const bool has_moved = !is_ready && next <= load(hand_off_.offered) && plan_of(next) != plan_;
      const unsigned readable = is_ready || has_moved ? 1 : pause();
      if ((readable & 1U) != 0) read_messages();
      if (socket_.at_end() || (readable & 2U) != 0) return;
      if (is_ready) {
        answer(ticket);
      } else if (has_moved) {
        if (hand_off_.is_open(next)) adopt(plan_of(next));
      } else if (!has_offers() && os::Clock::now() > last_active_ + patience()) {
        socket_.send({Message::Type::idle});
        return;
      }
    }
  }

 private:
  [[nodiscard]] bool has_offers() const { return hand_off_.is_open(load(hand_off_.offered)); }

  [[nodiscard]] std::chrono::milliseconds patience() const {
    return std::chrono::milliseconds(std::min(load(hand_off_.patience_ms), kLongestPatienceMs));
  }

  [[nodiscard]] bool is_due() const {
    const auto late = os::Clock::now() - last_answer_ - last_wait_;
    return has_offers() && std::chrono::abs(late) < last_wait_ / kDueShare;
  }

  unsigned pause() {
    const auto wait = [&](auto timeout) {
      return protocol::wait_readable({socket_.get(), trainer_.get()}, timeout);
    };
    const auto quiet = os::Clock::now() - last_active_;
    if (device_->is_asynchronous() && (quiet < kBusyPolling || is_due())) return wait(0s);
    if (has_offers()) return wait(std::clamp(quiet / 1000, kShortestNap, kLongestNap));
    // Either the client sees this flag and wakes us, or we see its offer.
    protocol::store(hand_off_.worker_asleep, 1);
    const unsigned readable = has_offers() ? 0 : wait(patience() - quiet);
    protocol::store(hand_off_.worker_asleep, 0);
    return readable;
  }

  void read_messages() {
    protocol::Descriptors descriptors;
    while (const auto message = socket_.receive(&descriptors)) {
      last_active_ = os::Clock::now();
      if (message->type == Message::Type::descriptor && descriptors.size() == 1) {
        files_[message->number] = std::move(descriptors[0]);
      } else if (message->type == Message::Type::chunk && descriptors.size() == 1) {
        // At once, so that thousands of chunks never hold thousands of descriptors.
        chunks_.map(message->number, protocol::chunk_in(*message), descriptors[0]);
      } else if (message->type == Message::Type::release || message->type == Message::Type::freed) {
        files_.erase(message->number);
        mappings_.erase(message->number);
        chunks_.unmap(message->number);
        plan_.reset();
        if (message->type == Message::Type::release) socket_.send({Message::Type::released, message->number});
      }
    }
  }

  [[nodiscard]] protocol::Span plan_of(std::uint64_t ticket) const {
    const protocol::Span plan = memory_->offers[ticket % protocol::kOffers];
    protocol::fence();
    if (load(hand_off_.offered) - ticket >= protocol::kOffers - 1)
      throw std::runtime_error("the trainer is too far ahead");
    return plan;
  }

  void answer(std::uint64_t ticket) {
    last_wait_ = os::Clock::now() - last_answer_;
    if (const protocol::Span plan = plan_of(ticket); plan != plan_) adopt(plan);

    protocol::DetailRing& ring = memory_->worker_detail;
    const std::uint64_t position = ring.reserve(detail_bytes_ + kernels::kMaxDamageBytes);
    const std::size_t damage_bytes = device_->scan({ring.at(position), detail_bytes_});
    const kernels::ScanHeader header = kernels::ScanOutput(ring.at(position), 0).header();
    const protocol::Span detail{position, header.used_bytes + damage_bytes};
    ring.commit(detail);
    hand_off_.answer = {header.totals, detail};
    // If this succeeds, the stream was held all the while, so the tensors were those of the step.
    hand_off_.try_to_win(ticket);
    if (!device_->is_asynchronous()) socket_.send({Message::Type::scanned});
    last_answer_ = last_active_ = os::Clock::now();
  }

  void adopt(protocol::Span span) {
    std::vector<std::byte> bytes;
    if (!memory_.read(memory_->plans, span, bytes)) throw std::runtime_error("the trainer is too far ahead");
    const protocol::Plan plan = protocol::decode_plan(bytes);
    std::vector<kernels::ScanInput> inputs;
    for (const protocol::PlannedTensor& tensor : plan.tensors) {
      const std::byte* data = tensor.layout.count() > 0 ? locate(tensor, plan) : nullptr;
      inputs.push_back({{data, static_cast<kernels::DType>(tensor.dtype), tensor.layout},
                        tensor.in_totals != 0,
                        tensor.in_norm != 0});
    }
    device_->set_inputs(inputs);
    detail_bytes_ = protocol::detail_bytes_for(inputs);
    plan_ = span;
  }

  const std::byte* locate(const protocol::PlannedTensor& tensor, const protocol::Plan& plan) {
    if (tensor.allocation == protocol::kInChunks) return chunks_.locate(tensor);
    const auto memory = mapping_of(plan.allocations[tensor.allocation]).bytes;
    if (!protocol::fits(tensor, memory.size()))
      throw protocol::Error("a tensor reaches outside its allocation");
    return memory.data() + tensor.offset;
  }

  const Mapping& mapping_of(const protocol::Allocation& allocation) {
    if (const auto found = mappings_.find(allocation.generation); found != mappings_.end())
      return found->second;
    auto file = files_.extract(allocation.generation);
    Mapping mapping = device_->map(allocation, file ? std::move(file.mapped()) : os::Descriptor());
    return mappings_[allocation.generation] = std::move(mapping);
  }

  protocol::Socket& socket_;
  const os::Descriptor trainer_;
  const protocol::SharedMemory& memory_;
  protocol::HandOff& hand_off_;
  const std::unique_ptr<Device> device_;
  std::map<std::uint64_t, os::Descriptor> files_;  // these two by generation
  std::map<std::uint64_t, Mapping> mappings_;
  Chunks chunks_{*device_};
  std::optional<protocol::Span> plan_;
  std::size_t detail_bytes_ = 0;
  os::Clock::time_point last_active_ = os::Clock::now();
  os::Clock::time_point last_answer_ = last_active_;
  os::Clock::duration last_wait_{};  // from one answer until the next step was ready
};

}  // namespace

bool serve_lane(const std::string& device, protocol::Socket socket, os::Descriptor memory) {
  std::optional<protocol::SharedMemory> shared;
  auto because = model::Placement::worker_starting;
  bool usable = true;
  try {
    Lane(device, socket, shared.emplace(std::move(memory))).serve();
  } catch (const std::exception& error) {
    spdlog::warn("worker for {}, client {}: {}", device, socket.peer_pid(), error.what());
    socket.send({Message::Type::failed, 0, {error.what()}});
    because = model::Placement::worker_refused;
    usable = dynamic_cast<const DeviceLost*>(&error) == nullptr;
  }
  // Spares the trainer its deadline for the steps that it has queued.
  if (shared) (*shared)->hand_off.revoke_up_to(load((*shared)->hand_off.offered), because);
  socket.finish_sending();
  return usable;
}

}  // namespace monitor::daemon
