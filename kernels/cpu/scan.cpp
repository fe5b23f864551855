// Tensors are cut into chunks by their length alone. Any thread scans any chunk, and the caller merges the
// results in the order of the elements, so the bits do not depend on who scanned what.
#include "kernels/cpu/scan.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/cpu/chunk.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr std::uint64_t kChunkElements = 1 << 17;  // also the least work that is worth waking a thread for
constexpr std::uint64_t kMaxChunksPerTensor = 4096;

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
    parallel_for(chunks.size(), worker_count, [&](std::size_t task, std::size_t seat) {
      Worker& worker = *workers[seat];
      Chunk& chunk = chunks[task];
      chunk.worker = &worker;
      chunk.first_bin = worker.bins.size();
      chunk.partial = worker.scanner.scan(inputs[chunk.tensor].view, chunk.begin, chunk.end, worker.bins);
      chunk.bin_count = worker.bins.size() - chunk.first_bin;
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
    : state_(new State{.threads = thread_count(threads), .simd = simd_for(widest)}) {}

Scanner::~Scanner() = default;

void Scanner::scan(std::span<const ScanInput> inputs, std::span<std::byte> output) {
  const DefaultFloatMode float_mode;
  const std::uint64_t elements = state_->cut(inputs);
  state_->scan_chunks(inputs, std::clamp<std::uint64_t>(elements / kChunkElements, 1, state_->threads));
  state_->write(inputs, output);
}

}  // namespace monitor::kernels::cpu
