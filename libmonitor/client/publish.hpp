// What the step's device does before and after the scan. The host runs it as plain calls, and a GPU as
// one thread of a kernel, in stream order.
#pragma once

#include <monitor/monitor.h>

#include "kernels/core/scan.hpp"
#include "libmonitor/client/agreement.hpp"
#include "libmonitor/model/unscale.hpp"
#include "libmonitor/protocol/layout.hpp"

namespace monitor::client {

// What the trainer's thread knows of a step.
struct StepArguments {
  std::uint64_t ticket = 0;  // 0 unless the step was offered to the worker
  model::Placement placement = model::Placement::requested;
  bool numbered = false;
  std::int64_t step = 0;
  std::int64_t time_ns = 0;
  protocol::Span schema;
  std::size_t detail_bytes = 0;
  monitor_value loss{};
  monitor_value loss_scale{};
  const monitor_scaler* scaler = nullptr;
  monitor_verdict* verdict = nullptr;
  double max_norm = 0;
  bool loss_is_scaled = false;
  std::uint32_t flags = 0;  // a Slot's
  std::size_t scalar_count = 0;
  std::array<monitor_value, protocol::kMaxScalars> scalars{};
  Reduction reduction;
};

// Who scans this step. It is decided once, and lies where no other process can change it.
struct Gate {
  std::byte* output = nullptr;  // null when the worker won
  std::uint64_t position = 0;
  std::size_t damage_bytes = 0;  // that follow the scan's output
};

MONITOR_HD inline Gate open_gate(protocol::Shared& shared, std::uint64_t ticket, std::size_t detail_bytes) {
  if (ticket != 0 && shared.hand_off.worker_won(ticket)) return {};
  const std::uint64_t position = shared.client_detail.reserve(detail_bytes + kernels::kMaxDamageBytes);
  return {shared.client_detail.at(position), position};
}

MONITOR_HD inline double read_value(const monitor_value& value) {
  if (value.type == MONITOR_VALUE_FLOAT64_AT) return *static_cast<const double*>(value.address);
  return value.type == MONITOR_VALUE_FLOAT32_AT ? *static_cast<const float*>(value.address) : value.number;
}

// The factor of torch.nn.utils.clip_grad_norm_, and 1 for a norm that is NaN.
MONITOR_HD inline double clipping_factor(double norm, double max_norm) {
  const double padded = norm + 1e-6;
  return max_norm > 0 && padded > max_norm ? max_norm / padded : 1;
}

MONITOR_HD inline monitor_verdict verdict_of(std::int64_t step, const protocol::Outcome& outcome,
                                             double loss_scale, double max_norm, bool spiked) {
  const double clip = clipping_factor(outcome.norm, max_norm);
  const double divisor = model::divisor_for(loss_scale);
  const double factor = clip / divisor;
  return {.step = step,
          .non_finite_count = outcome.non_finite_count,
          .grad_norm = outcome.norm,
          .found_inf = outcome.non_finite_count > 0 || spiked ? 1.0F : 0.0F,
          .loss_scale = static_cast<float>(loss_scale),
          .grad_scale = static_cast<float>(divisor / clip),
          // An infinite factor would turn zeros into NaN.
          .grad_factor = factor < FLT_MAX ? static_cast<float>(factor) : FLT_MAX};
}

// Writes what this rank adds to the job's verdict.
MONITOR_HD inline void offer_totals(const protocol::Shared& shared, const Gate& gate, double* values) {
  spread_totals(gate.output == nullptr ? shared.hand_off.answer.totals
                                       : kernels::ScanOutput(gate.output, 0).header().totals,
                values);
}

// Gives the trainer its verdict and the daemon the step's slot. All reads come first: from a GPU, each one
// that followed a write would be a round trip of its own.
MONITOR_HD inline void publish_step(protocol::Shared& shared, const Gate& gate, const StepArguments& step) {
  using protocol::Slot;
  const protocol::Journal journal = shared.journal;
  protocol::ScanAnswer scan;
  auto placement = static_cast<std::uint32_t>(step.placement);
  if (gate.output == nullptr) {
    scan = shared.hand_off.answer;
  } else {
    const kernels::ScanHeader header = kernels::ScanOutput(gate.output, 0).header();
    scan = {header.totals, {gate.position, header.used_bytes + gate.damage_bytes}};
    if (step.ticket != 0) placement = shared.hand_off.revoked_because;
    shared.client_detail.commit(scan.detail);
  }
  const bool scaled = (step.flags & Slot::kHasScale) != 0;
  const double scale = !scaled                  ? 1
                       : step.scaler != nullptr ? step.scaler->scale
                                                : read_value(step.loss_scale);
  const kernels::Totals judged =
      step.reduction.is_wanted() ? gather_totals(step.reduction.values) : scan.totals;
  const protocol::Outcome outcome{judged.non_finite_count, model::unscaled_norm(judged, scale)};
  const bool spiked = step.scaler != nullptr && monitor_scaler_is_spike(step.scaler, outcome.norm) != 0;
  const std::int64_t number = step.numbered ? step.step : journal.next_step;

  const std::uint64_t sequence = journal.published + 1;
  Slot& slot = shared.slot(sequence);
  slot.step = number;
  slot.time_ns = step.time_ns;
  slot.placement = placement;
  slot.flags = step.flags | (spiked ? Slot::kSpiked : 0);
  slot.loss = read_value(step.loss) / (step.loss_is_scaled ? model::divisor_for(scale) : 1);
  slot.scale_before = scale;
  slot.schema = step.schema;
  slot.scan = scan;
  slot.outcome = outcome;
  for (std::size_t scalar = 0; scalar < step.scalar_count; ++scalar) {
    slot.scalars[scalar] = read_value(step.scalars[scalar]);
  }
  // Last, since a scalar may be read from the verdict of the step before.
  if (step.verdict != nullptr) *step.verdict = verdict_of(number, outcome, scale, step.max_norm, spiked);
  shared.journal.next_step = number + 1;
  shared.journal.awaits_decision = step.scaler != nullptr ? sequence : 0;
  protocol::store(shared.journal.published, sequence);
}

MONITOR_HD inline void publish_decision(protocol::Shared& shared, monitor_scaler& scaler) {
  using protocol::Slot;
  Slot& slot = shared.slot(shared.journal.published);
  const std::uint32_t flags = slot.flags;
  const protocol::Outcome outcome = slot.outcome;
  monitor_scaler_note_norm(&scaler, outcome.norm);
  // A spike says nothing about the scale, so it is neither an overflow nor a clean step.
  if ((flags & Slot::kSpiked) == 0) monitor_scaler_advance(&scaler, outcome.non_finite_count > 0 ? 1 : 0);
  slot.scale_after = scaler.scale;
  slot.flags = flags | Slot::kHasDecision | (scaler.gave_up != 0 ? Slot::kGaveUp : 0);
  protocol::store(shared.journal.awaits_decision, 0);
}

}  // namespace monitor::client
