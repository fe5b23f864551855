#pragma once

#include <cstdint>
#include <span>

#include "kernels/core/partial.hpp"

namespace monitor::kernels {

// TensorScan::placed() for those who place many shards: it allocates nothing.
Partial placed(Partial partial, std::span<const std::int64_t> shape, std::span<const std::int64_t> offset,
               std::span<const std::int64_t> global_shape);

}  // namespace monitor::kernels
