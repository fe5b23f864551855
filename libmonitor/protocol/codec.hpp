// The contents of the rings. Decoders take a private copy of the bytes, trust nothing in it, and throw Error.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "libmonitor/model/record.hpp"
#include "libmonitor/protocol/plan.hpp"

namespace monitor::protocol {

std::vector<std::byte> encode(const model::Schema& schema);
std::vector<std::byte> encode(const Plan& plan);

model::Schema decode_schema(std::span<const std::byte> bytes);

// Layouts are valid. Whether they fit their allocations shows only once those are mapped.
Plan decode_plan(std::span<const std::byte> bytes);

// Of a scan's output.
std::vector<model::TensorResult> decode_detail(std::span<const std::byte> bytes, const model::Schema& schema);

// Of what follows that output in the same bytes.
std::vector<model::Damage> decode_damage(std::span<const std::byte> bytes, const model::Schema& schema);

}  // namespace monitor::protocol
