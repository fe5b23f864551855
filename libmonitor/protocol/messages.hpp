// What travels on sockets: the greeting, descriptors, and wake-ups. Steps travel in shared memory.
//
//   client -> daemon    Hello + run memory, attach + lane, close
//   daemon -> client    welcome or bad_config or failed, notice, alert, closed
//   daemon -> worker    attach + lane + run memory
//   daemon -> client    worker    (on the lane, as it passes that on)
//   client -> worker    wake, descriptor + host memory, chunk + its memory, release, freed    (on the lane)
//   worker -> client    attached, scanned, released, idle, failed
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "libmonitor/protocol/layout.hpp"
#include "libmonitor/protocol/plan.hpp"

namespace monitor::protocol {

// The worker for host tensors. Those for GPUs go by "GPU-" and the UUID.
inline constexpr std::string_view kHostDevice = "cpu";

// Text that is too long is cut.
template <std::size_t kBytes>
struct Text {
  std::array<char, kBytes> bytes{};

  Text() = default;
  Text(std::string_view text) { text.copy(bytes.data(), kBytes); }
  [[nodiscard]] std::string str() const { return {bytes.data(), ::strnlen(bytes.data(), kBytes)}; }
};

// `version` stays first in every version, and Message stays as it is, so that a refusal can be understood.
struct Hello {
  std::uint32_t version = kVersion;
  std::uint32_t keep_going = 0;  // training is under way: a bad config is reported, but not refused
  std::int32_t attempt = 0;
  std::int32_t rank = 0;
  std::int64_t started_ns = 0;
  Text<16> id;
  Text<kMaxNameBytes + 1> name;
  Text<kMaxNameBytes + 1> job;
  Text<4096> config;
  Text<4096> command;
  Text<64> slurm_job;
  std::int64_t world_size = 1;
};

struct Message {
  enum class Type : std::uint64_t {  // NOLINT(performance-enum-size): no padding on the wire
    failed = 0,                      // text: why
    bad_config,                      // text: file, line and cause
    welcome,                         // number: the PlacementPolicy; text: the daemon's release
    notice,                          // text: a line for the trainer's terminal
    attach,                          // text: the device
    close,
    closed,
    attached,
    wake,
    scanned,
    descriptor,  // number: the allocation's generation
    release,     // number: the same
    released,    // number: the same
    idle,
    chunk,   // number: its generation; text: a Chunk
    freed,   // a release that is not answered
    alert,   // see alert_message.hpp
    worker,  // number: its pid
  };

  Type type = Type::failed;
  std::uint64_t number = 0;
  Text<2048> text;
};

inline Message chunk_message(std::uint64_t generation, const Chunk& chunk) {
  return {Message::Type::chunk, generation, {{reinterpret_cast<const char*>(&chunk), sizeof(chunk)}}};
}

inline Chunk chunk_in(const Message& message) {
  Chunk chunk;
  std::memcpy(static_cast<void*>(&chunk), message.text.bytes.data(), sizeof(chunk));
  return chunk;
}

}  // namespace monitor::protocol
