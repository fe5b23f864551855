#include "bench/cpu_timing.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "bench/gradient_sets.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::bench {
namespace {

// Not one vector type: where that is wider than the CPU's registers, the compiler keeps it in memory.
using Line = std::array<std::uint64_t, 8>;

std::atomic<std::uint64_t> read_sink;  // keeps the loads alive

// Some CPUs prefetch further when they follow several streams.
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
std::uint64_t read(std::span<const std::byte> bytes, std::size_t streams) {
  const std::size_t length = bytes.size() / (streams * sizeof(Line)) * sizeof(Line);
  Line seen{};
  for (std::size_t at = 0; at < length; at += sizeof(Line)) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      const std::byte* const line = bytes.data() + stream * length + at;
      for (std::size_t word = 0; word < seen.size(); ++word) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, line + word * sizeof(bits), sizeof(bits));
        seen[word] ^= bits;
      }
    }
  }
  return seen[0] ^ seen[1] ^ seen[2] ^ seen[3] ^ seen[4] ^ seen[5] ^ seen[6] ^ seen[7];
}

}  // namespace

double median_wall_ms(const std::function<void()>& work, int repeats) {
  work();
  std::vector<double> samples(repeats);
  for (double& ms : samples) {
    const auto started = std::chrono::steady_clock::now();
    work();
    ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count();
  }
  return median(samples);
}

double cpu_read_ceiling_ms(std::span<const std::byte> bytes, int threads) {
  double fastest = std::numeric_limits<double>::infinity();
  for (const std::size_t piece : {std::size_t{1} << 19, std::size_t{1} << 22}) {
    for (const std::size_t streams : {1, 2, 4, 8}) {
      const auto read_piece = [&](std::size_t task, std::size_t /*seat*/) {
        const auto rest = bytes.subspan(task * piece);
        read_sink ^= read(rest.first(std::min(piece, rest.size())), streams);
      };
      const auto read_all = [&] {
        kernels::cpu::parallel_for((bytes.size() + piece - 1) / piece, kernels::cpu::thread_count(threads),
                                   read_piece);
      };
      fastest = std::min(fastest, median_wall_ms(read_all, 7));
    }
  }
  return fastest;
}

}  // namespace monitor::bench
