// Tensors are cut into chunks by their length alone. Any thread scans any chunk, and the caller merges the
// results in the order of the elements, so the bits do not depend on who scanned what.
#include "kernels/cpu/scan.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <vector>

#include "kernels/cpu/chunk.hpp"
#include "kernels/cpu/thread_pool.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr int kMaxDefaultThreads = 16;
constexpr std::uint64_t kChunkElements = 1 << 17;  // also the least work that is worth waking a thread for
constexpr std::uint64_t kMaxChunksPerTensor = 4096;

int usable_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return kMaxDefaultThreads;  // too many for the set
  return std::min(CPU_COUNT(&allowed), kMaxDefaultThreads);
}

// A trainer may flush subnormals to zero, round another way or trap on NaN.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&callers_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t callers_{};
};

struct Worker {
  explicit Worker(const Simd& simd) : scanner(simd) {}

  ChunkScanner scanner;
  std::vector<BinCount> bins;  // of all its chunks in this scan
};

struct Chunk {
  std::size_t tensor = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Partial partial;
  const Worker* worker = nullptr;
  std::size_t first_bin = 0;
  std::size_t bin_count = 0;

  [[nodiscard]] std::span<const BinCount> bins() const {
    return std::span(worker->bins).subspan(first_bin, bin_count);
  }
};

}  // namespace

struct Scanner::State {
  std::size_t threads;
  const Simd& simd;
  std::vector<std::unique_ptr<Worker>> workers;
  std::vector<Chunk> chunks;
  std::vector<BinCount> merged_bins;
  ThreadPool pool;

  // Gives the number of elements.
  std::uint64_t cut(std::span<const ScanInput> inputs) {
    chunks.clear();
    std::uint64_t total = 0;
    for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
      const std::uint64_t count = inputs[tensor].view.layout.count();
      const std::uint64_t length = std::max(kChunkElements, std::bit_ceil(count) / kMaxChunksPerTensor);
      for (std::uint64_t begin = 0; begin < count; begin += length) {
        chunks.push_back({.tensor = tensor, .begin = begin, .end = std::min(begin + length, count)});
      }
      total += count;
    }
    return total;
  }

  void scan_chunks(std::span<const ScanInput> inputs, std::size_t worker_count) {
    while (workers.size() < worker_count) workers.push_back(std::make_unique<Worker>(simd));
    for (const auto& worker : workers) worker->bins.clear();
    std::atomic<std::size_t> next = 0;
    pool.run(worker_count - 1, [&](std::size_t seat) {
      Worker& worker = *workers[seat];
      for (std::size_t i = next++; i < chunks.size(); i = next++) {
        Chunk& chunk = chunks[i];
        chunk.worker = &worker;
        chunk.first_bin = worker.bins.size();
        chunk.partial = worker.scanner.scan(inputs[chunk.tensor].view, chunk.begin, chunk.end, worker.bins);
        chunk.bin_count = worker.bins.size() - chunk.first_bin;
      }
    });
  }

  // Valid until the next call.
  std::span<const BinCount> histogram_of(std::span<const Chunk> parts) {
    if (parts.empty()) return {};
    if (parts.size() == 1) return parts.front().bins();
    std::array<std::uint64_t, kBins> counts{};
    for (const Chunk& part : parts) {
      for (const BinCount entry : part.bins()) counts[entry.bin()] += entry.count();
    }
    merged_bins.clear();
    for (std::uint32_t bin = 0; bin < kBins; ++bin) {
      if (counts[bin] > 0) merged_bins.push_back(BinCount::of(bin, counts[bin]));
    }
    return merged_bins;
  }

  void write(std::span<const ScanInput> inputs, std::span<std::byte> bytes) {
    const ScanOutput output(bytes.data(), inputs.size());
    const std::size_t room = (bytes.size() - bins_offset(inputs.size())) / sizeof(BinCount);
    std::uint32_t used = 0;
    Totals totals;
    auto next = chunks.begin();
    for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
      ScanEntry entry{.first_bin = ScanEntry::kNoRoom};
      const auto first = next;
      for (; next != chunks.end() && next->tensor == tensor; ++next) {
        entry.partial = merge(entry.partial, next->partial);
      }
      const std::span<const BinCount> bins = histogram_of({first, next});
      if (bins.size() <= room - used) {
        entry.first_bin = used;
        entry.bin_count = bins.size();
        std::ranges::copy(bins, output.bins() + used);
        used += bins.size();
      }
      output.entry(tensor) = entry;
      if (inputs[tensor].in_totals) totals = merge(totals, totals_of(entry.partial, tensor));
    }
    output.header() = {totals, bins_offset(inputs.size()) + used * sizeof(BinCount)};
  }
};

Scanner::Scanner(int threads, InstructionSet widest)
    : state_(new State{.threads = static_cast<std::size_t>(threads > 0 ? threads : usable_cpus()),
                       .simd = simd_for(widest)}) {}

Scanner::~Scanner() = default;

void Scanner::scan(std::span<const ScanInput> inputs, std::span<std::byte> output) {
  const DefaultFloatMode float_mode;
  const std::uint64_t elements = state_->cut(inputs);
  state_->scan_chunks(inputs, std::clamp<std::uint64_t>(elements / kChunkElements, 1, state_->threads));
  state_->write(inputs, output);
}

}  // namespace monitor::kernels::cpu
