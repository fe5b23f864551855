// Wall time on the host, and the ceiling that it is held against.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace monitor::bench {

// Of `repeats` calls, after one to warm up.
double median_wall_ms(const std::function<void()>& work, int repeats = 21);

// The fastest of several plain reads of the bytes by this many threads (0 as in a Context), with the widest
// vectors of the CPU. The bytes must have been written, and be many times its caches.
double cpu_read_ceiling_ms(std::span<const std::byte> bytes, int threads);

}  // namespace monitor::bench
