// Device time, and the ceilings that it is held against.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace monitor::bench {

inline constexpr std::size_t kRotationBytes = std::size_t{800} << 20;  // many times any L2 cache

// Of launch(turn) on the default stream, for turns from 0. The launches are queued ahead of the device, so
// the host's time stays out of the result.
double median_ms(const std::function<void(int)>& launch);

// The fastest of several plain reads of buffer(turn), which do nothing with the bytes.
double read_ceiling_ms(const std::function<std::span<const std::byte>(int)>& buffer);

// The fastest of several plain copies that move `bytes` in all: half read and half written.
double copy_ceiling_ms(std::size_t bytes);

}  // namespace monitor::bench
