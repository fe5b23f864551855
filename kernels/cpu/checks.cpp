#include "kernels/cpu/checks.hpp"

#include <atomic>
#include <cstring>

#include "kernels/cpu/job_tasks.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr std::uint64_t kTilesPerTask = 1024;
constexpr std::size_t kLineBytes = 64;

// Wider than the CPU's registers, a vector would be kept in memory. A plain loop would lose its prefetches.
using WholeLine [[gnu::vector_size(kLineBytes)]] = std::uint64_t;
using HalfLine [[gnu::vector_size(kLineBytes / 2)]] = std::uint64_t;

template <typename Vector, std::size_t kStreams, std::size_t kAheadBytes>
[[gnu::always_inline]] inline bool find_in_streams(WordTest test, const std::byte* data, std::size_t bytes) {
  const std::size_t stream_bytes = bytes / (kStreams * kLineBytes) * kLineBytes;
  Vector vector_marks{};
  for (std::size_t at = 0; at < stream_bytes; at += kLineBytes) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      const std::byte* line = data + stream * stream_bytes + at;
      if constexpr (kAheadBytes > 0) __builtin_prefetch(line + kAheadBytes);
      for (std::size_t part = 0; part < kLineBytes; part += sizeof(Vector)) {
        Vector words;
        std::memcpy(&words, line + part, sizeof(words));
        test.mark(words, vector_marks);
      }
    }
  }
  std::uint64_t marks = 0;
  for (std::size_t word = 0; word < sizeof(Vector) / sizeof(marks); ++word) marks |= vector_marks[word];
  std::size_t at = kStreams * stream_bytes;
  for (std::uint64_t word = 0; at + sizeof(word) <= bytes; at += sizeof(word)) {
    std::memcpy(&word, data + at, sizeof(word));
    test.mark(word, marks);
  }
  std::uint64_t rest = 0;
  std::memcpy(&rest, data + at, bytes - at);
  test.mark(rest, marks);
  return test.any(marks);
}

// A Xeon core keeps more of its memory's bandwidth busy when it follows many streams, and when it asks for
// the next page's lines itself. That costs an EPYC core, with AVX-512 or without, a tenth or more of it.
MONITOR_CLONED bool find_in_run(WordTest test, const std::byte* data, std::size_t bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    return __builtin_cpu_is("amd") ? find_in_streams<WholeLine, 2, 0>(test, data, bytes)
                                   : find_in_streams<WholeLine, 8, 1024>(test, data, bytes);
  }
#endif
  return find_in_streams<HalfLine, 4, 0>(test, data, bytes);
}

bool find_in_patch(WordTest test, const Patch& patch) {
  return with_dtype(patch.dtype, [&](auto type) {
    using Bits = typename Element<type()>::Bits;
    std::uint64_t marks = 0;
    for (int y = 0; y < patch.height; ++y) {
      const Bits* row = reinterpret_cast<const Bits*>(patch.data) + y * patch.y_stride;
      for (int x = 0; x < patch.width; ++x) test.mark(std::uint64_t{row[x * patch.x_stride]}, marks);
    }
    return test.any(marks);
  });
}

bool find_in_tiles(Sought sought, const Job& job, std::uint64_t first, std::uint64_t end) {
  const WordTest test = WordTest::of(job.dtype(0), sought);
  if (job.is_flat()) {
    const std::uint64_t count = std::min(end * kTile<float>, job.flat_count()) - first * kTile<float>;
    return find_in_run(test, job.patch(0, first).data, count * size_of(job.dtype(0)));
  }
  for (std::uint64_t tile = first; tile < end; ++tile) {
    if (find_in_patch(test, job.patch(0, tile))) return true;
  }
  return false;
}

}  // namespace

bool find(Sought sought, const JobList& jobs, int threads) {
  std::atomic<bool> found = false;  // the first find spares the rest
  return for_each_tile_range(jobs, kTilesPerTask, threads, [&](const Job& job, auto first, auto end) {
    if (!found && find_in_tiles(sought, job, first, end)) found = true;
    return found.load();
  });
}

}  // namespace monitor::kernels::cpu
