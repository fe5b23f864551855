// The memory that one run shares with the daemon. There is no lock in it, and no writer ever waits for a
// reader, so either side may die or stop at any instruction.
//
//   part            written by                          read by
//   hand_off        see its fields
//   offers, plans   trainer's thread                    worker
//   schemas         trainer's thread                    ingest
//   farewell        trainer's thread                    ingest
//   device          trainer's thread                    ingest
//   journal, slots  the step's device, in stream order  ingest
//   client_detail   the client's scan                   ingest
//   worker_detail   the worker's scan                   ingest
//
// Only the step's device writes slots, after it has read who won the step. A late worker can therefore reach
// nothing but `answer` and its own ring, which no slot then refers to. Rings overwrite their oldest content;
// a reader copies out, and then checks that the writer has not come round.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/core/damage.hpp"
#include "kernels/core/scan.hpp"
#include "libmonitor/model/placement.hpp"
#include "libmonitor/protocol/ordering.hpp"

namespace monitor::protocol {

// Covers this layout, the messages and the codec.
inline constexpr std::uint32_t kVersion = 4;

inline constexpr std::size_t kMiB = std::size_t{1} << 20;
inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kCacheLineBytes = 128;
inline constexpr std::uint64_t kSlots = 32768;
inline constexpr std::uint64_t kOffers = 4096;  // more steps than a CUDA stream will queue
inline constexpr std::size_t kMaxTensors = 65536;
inline constexpr std::size_t kMaxScalars = 64;
inline constexpr std::size_t kMaxNameBytes = 1023;
inline constexpr std::size_t kMaxSchemaBytes = 16 * kMiB;
// Histograms past this are dropped. At a third of the ring, a step never overwrites the one before it.
inline constexpr std::size_t kMaxDetailBytes = 16 * kMiB;

// For the scan's output. A step reserves kMaxDamageBytes more.
inline std::size_t detail_bytes_for(std::span<const kernels::ScanInput> inputs) {
  return std::min(kernels::max_output_bytes(inputs), kMaxDetailBytes - kernels::kMaxDamageBytes);
}

// Part of a ring. Positions count all bytes ever written, so they also tell contents apart.
struct Span {
  std::uint64_t position = 0;
  std::uint64_t bytes = 0;

  bool operator==(const Span&) const = default;
};

template <std::size_t kBytes>
struct alignas(kPageBytes) Ring {
  std::array<std::byte, kBytes> data;
  std::uint64_t head;      // the end of the last write
  std::uint64_t reserved;  // the furthest that any write may have reached

  // Makes room for a write of at most `bytes` in one piece, and returns its position.
  MONITOR_HD std::uint64_t reserve(std::size_t bytes) {
    const std::uint64_t furthest = reserved;
    std::uint64_t position = (head + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
    if (position % kBytes + bytes > kBytes) position += kBytes - position % kBytes;
    if (position + bytes > furthest) reserved = position + bytes;
    fence();
    return position;
  }
  MONITOR_HD std::byte* at(std::uint64_t position) { return data.data() + position % kBytes; }
  MONITOR_HD void commit(Span written) { head = written.position + written.bytes; }

  [[nodiscard]] bool holds(Span span) const {
    return span.bytes <= kBytes - span.position % kBytes && load(reserved) - span.position <= kBytes;
  }
};

using DetailRing = Ring<3 * kMaxDetailBytes>;  // of scan outputs, each with its damage
using TextRing = Ring<2 * kMaxSchemaBytes>;    // of codec.hpp's encodings

struct ScanAnswer {
  kernels::Totals totals;
  Span detail;
};

// Steps offered to the worker take tickets, from 1.
struct HandOff {
  alignas(kCacheLineBytes) std::uint64_t offered;  // the trainer's thread, which may be far ahead
  std::uint64_t patience_ms;                     // the same: the worker leaves after this long with no offer
  alignas(kCacheLineBytes) std::uint64_t ready;  // the trainer's stream, which then waits for `done`
  // 2 * ticket + 1 when the worker has won that step, 2 * ticket when the client has taken back all steps up
  // to it. It only rises, and one compare-and-swap both decides a step and releases the stream.
  alignas(kCacheLineBytes) std::uint64_t done;
  std::uint64_t revoked_because;                         // a Placement
  alignas(kCacheLineBytes) std::uint64_t worker_asleep;  // the worker: an offer needs a wake message
  ScanAnswer answer;                                     // the worker, before it tries to win

  [[nodiscard]] bool is_open(std::uint64_t ticket) const { return load(done) < 2 * ticket; }
  [[nodiscard]] MONITOR_HD bool worker_won(std::uint64_t ticket) const {
    return load(done) == 2 * ticket + 1;
  }

  bool try_to_win(std::uint64_t ticket) { return decide(ticket, 1); }
  void revoke_up_to(std::uint64_t ticket, model::Placement because) {
    if (!is_open(ticket)) return;
    store(revoked_because, static_cast<std::uint64_t>(because));
    decide(ticket, 0);
  }

 private:
  bool decide(std::uint64_t ticket, std::uint64_t for_worker) {
    std::uint64_t seen = load(done);
    while (seen < 2 * ticket) {
      if (std::atomic_ref(done).compare_exchange_weak(seen, 2 * ticket + for_worker)) return true;
    }
    return false;
  }
};

// Steps take sequence numbers from 1, wherever they are scanned. The device counts them.
struct Journal {
  std::uint64_t published;        // the last slot written
  std::uint64_t awaits_decision;  // the slot that its scaler has yet to complete, or 0
  std::int64_t next_step;
  std::uint64_t closed;  // the trainer's thread: the run ended on purpose
  std::uint64_t stored;  // ingest: the last slot that is safely in the history
};

// What a step's verdict rests on: its own gradients, or those of all ranks.
struct Outcome {
  std::uint64_t non_finite_count = 0;
  double norm = 0;  // unscaled; NaN when an element is not finite or there is no gradient
};

struct Slot {
  static constexpr std::uint32_t kHasLoss = 1;
  static constexpr std::uint32_t kHasScale = 2;
  static constexpr std::uint32_t kHasDecision = 4;
  static constexpr std::uint32_t kLossInferred = 8;
  static constexpr std::uint32_t kSkipsOverflow = 16;  // so it is known whether the step was skipped
  static constexpr std::uint32_t kSpiked = 32;
  static constexpr std::uint32_t kGaveUp = 64;
  static constexpr std::uint32_t kReduced =
      1024;                                     // the ranks agreed on `outcome`, and replicas are in no norm
  static constexpr std::uint32_t kLost = 2048;  // it could not be scanned, and the slot holds nothing else

  std::int64_t step;
  std::int64_t time_ns;  // 0 when the host was not involved, as in a replayed graph
  std::uint32_t placement;
  std::uint32_t flags;
  double loss;
  double scale_before;
  double scale_after;
  Span schema;
  ScanAnswer scan;  // its detail lies in the ring of whoever scanned
  Outcome outcome;
  std::array<double, kMaxScalars> scalars;
};

// What the trainer has said of how the run ends.
struct Farewell {
  std::uint64_t ending;  // a monitor_ending, and 0 too when it has said nothing
  Span error;            // in `schemas`
};

struct Shared {
  // The trainer's GPU maps from here...
  HandOff hand_off;
  alignas(kCacheLineBytes) Journal journal;
  alignas(kCacheLineBytes) std::array<Slot, kSlots> slots;
  DetailRing client_detail;
  // ...to here, and the worker's GPU context maps this ring.
  DetailRing worker_detail;
  std::array<Span, kOffers> offers;  // the plan of each ticket
  TextRing plans;
  TextRing schemas;
  Farewell farewell;
  std::array<char, 48> device;  // as its worker is named

  MONITOR_HD Slot& slot(std::uint64_t sequence) { return slots[sequence % kSlots]; }
};

}  // namespace monitor::protocol
