#include "daemon/ingest/journal_reader.hpp"

#include <monitor/monitor.h>

#include <cstring>

#include "libmonitor/model/bounds.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/protocol/codec.hpp"
#include "libmonitor/protocol/error.hpp"

namespace monitor::daemon {
namespace {

using protocol::kSlots;
using protocol::Slot;

// The device may be writing the slot after the last published one.
std::uint64_t oldest_intact(std::uint64_t published) { return std::max(published + 2, kSlots + 1) - kSlots; }

}  // namespace

bool JournalReader::read(bool ended, const std::function<void(model::StepRecord)>& take) {
  const protocol::Journal& journal = memory_->journal;
  std::uint64_t newest = protocol::load(journal.published);
  if (newest > model::kMaxSequence) throw protocol::Error("the step counter is damaged");
  const std::uint64_t first = std::max(last_ + 1, oldest_intact(newest));
  if (!ended && newest > 0 && protocol::load(journal.awaits_decision) == newest) --newest;
  if (first > newest) return false;

  slots_.resize(std::min({newest - first + 1, kBatchSlots, kSlots - first % kSlots}));
  memory_.file().copy_out(&memory_->slot(first), std::as_writable_bytes(std::span(slots_)));
  protocol::fence();
  const std::uint64_t intact = oldest_intact(protocol::load(journal.published));
  last_ = first - 1;
  for (const Slot& slot : slots_) {
    if (++last_ >= intact && slot.flags != Slot::kLost) take(record_of(last_, slot));
  }
  return last_ < newest;
}

model::RunEnd JournalReader::run_end() {
  using model::Ending;
  const std::uint64_t said = protocol::load(memory_->farewell.ending);
  const protocol::Span error = memory_->farewell.error;
  if (said > static_cast<std::uint64_t>(Ending::exception) || error.bytes > MONITOR_MAX_ERROR_BYTES)
    throw protocol::Error("the run's ending is damaged");
  model::RunEnd end{static_cast<Ending>(said)};
  if (end.ending == Ending::finished && protocol::load(memory_->journal.closed) == 0)
    return {Ending::vanished};
  if (error.bytes > 0 && memory_.read(memory_->schemas, error, bytes_)) {
    end.error.emplace(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
  }
  return end;
}

model::StepRecord JournalReader::record_of(std::uint64_t sequence, const Slot& slot) {
  if (!model::is_placement(slot.placement) || !model::is_up_to(slot.step, model::kMaxStep) ||
      !model::is_time(slot.time_ns))
    throw protocol::Error("a step's slot is damaged");
  load_schema(slot.schema);
  model::StepRecord record{.sequence = sequence,
                           .step = slot.step,
                           .time_ns = slot.time_ns != 0 ? slot.time_ns : os::wall_time_ns(),
                           .placement = static_cast<model::Placement>(slot.placement),
                           .totals = slot.scan.totals,
                           .schema = schema_};
  if ((slot.flags & Slot::kHasLoss) != 0) record.loss = slot.loss;
  if ((slot.flags & Slot::kHasScale) != 0) record.scale_before = slot.scale_before;
  if ((slot.flags & Slot::kHasDecision) != 0) record.scale_after = slot.scale_after;
  record.marks = {.loss_inferred = (slot.flags & Slot::kLossInferred) != 0,
                  .spiked = (slot.flags & Slot::kSpiked) != 0,
                  .gave_up = (slot.flags & Slot::kGaveUp) != 0};
  if ((slot.flags & Slot::kSkipsOverflow) != 0) {
    record.skipped = slot.outcome.non_finite_count > 0 || record.marks.spiked;
  }
  record.scalars.assign(slot.scalars.begin(), slot.scalars.begin() + std::ssize(schema_->scalar_names));

  auto& ring = record.placement == model::Placement::daemon ? memory_->worker_detail : memory_->client_detail;
  if (!schema_->tensors.empty() && memory_.read(ring, slot.scan.detail, bytes_)) {
    record.tensors = protocol::decode_detail(bytes_, *schema_);
    record.damage = protocol::decode_damage(bytes_, *schema_);
  }
  if (is_rank_) {
    const auto device = memory_->device;
    model::add_share(record, (slot.flags & Slot::kReduced) != 0,
                     {device.data(), ::strnlen(device.data(), device.size())});
  }
  return record;
}

void JournalReader::load_schema(protocol::Span span) {
  if (schema_ && span == schema_span_) return;
  const bool kept = memory_.read(memory_->schemas, span, bytes_);
  schema_ = std::make_shared<const model::Schema>(kept ? protocol::decode_schema(bytes_) : model::Schema{});
  schema_span_ = span;
}

}  // namespace monitor::daemon
