// Turns the slots of one run's shared memory into records. The client is not trusted: everything is copied
// out, then checked, then used.
#pragma once

#include <functional>

#include "libmonitor/model/record.hpp"
#include "libmonitor/protocol/shared_memory.hpp"

namespace monitor::daemon {

class JournalReader {
 public:
  static constexpr std::uint64_t kBatchSlots = 64;
  static constexpr std::uint64_t kBatchesInRing = protocol::kSlots / kBatchSlots + 2;

  JournalReader(const protocol::SharedMemory& memory, std::uint64_t last_sequence, bool is_rank = false)
      : memory_(memory), is_rank_(is_rank), last_(last_sequence) {}

  // Passes on some of the new steps, and returns whether more are waiting. Once the trainer has `ended`,
  // a step no longer waits for its scaler's decision. Throws protocol::Error for nonsense.
  bool read(bool ended, const std::function<void(model::StepRecord)>& take);

  // For a trainer that has ended.
  model::RunEnd run_end();

 private:
  model::StepRecord record_of(std::uint64_t sequence, const protocol::Slot& slot);
  void load_schema(protocol::Span span);

  const protocol::SharedMemory& memory_;
  bool is_rank_;  // of a job of several
  std::uint64_t last_;
  std::vector<protocol::Slot> slots_;
  std::vector<std::byte> bytes_;
  protocol::Span schema_span_;
  std::shared_ptr<const model::Schema> schema_;
};

}  // namespace monitor::daemon
