// Tensors are cut into chunks by their length alone. Any thread scans any chunk, and the one that finishes a
// tensor merges its chunks in their order, so the bits do not depend on who scanned what.
#include "kernels/cpu/scan.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "kernels/cpu/chunk.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::kernels::cpu {
namespace {

constexpr std::uint64_t kChunkElements = 1 << 17;  // also the least work that is worth waking a thread for
constexpr std::uint64_t kMaxChunksPerTensor = 4096;

struct Chunk {
  std::size_t tensor = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Partial partial;
  std::vector<BinCount> bins;
};

// A tensor's chunks. The first ends up with the results of them all.
struct Task {
  std::size_t first_chunk = 0;
  std::size_t chunk_count = 0;
  std::size_t finished = 0;
};

void merge_into_first(std::span<Chunk> parts) {
  HistogramSum histogram;
  Partial partial;
  for (const Chunk& part : parts) {
    partial = merge(partial, part.partial);
    histogram.add(part.bins);
  }
  parts.front().partial = partial;
  histogram.take(parts.front().bins);
}

}  // namespace

struct Scanner::State {
  const Simd& simd;
  std::vector<std::unique_ptr<ChunkScanner>> workers;
  std::vector<Task> tasks;
  std::vector<Chunk> chunks;  // never shortened, so that their bins keep their memory
  std::size_t chunk_count = 0;

  // Gives the number of elements.
  std::uint64_t cut(std::span<const ScanInput> inputs) {
    tasks.clear();
    chunk_count = 0;
    std::uint64_t total = 0;
    for (const ScanInput& input : inputs) {
      const std::uint64_t count = input.view.layout.count();
      const std::uint64_t length = std::max(kChunkElements, std::bit_ceil(count) / kMaxChunksPerTensor);
      tasks.push_back({chunk_count, (count + length - 1) / length});
      chunks.resize(std::max(chunks.size(), chunk_count + tasks.back().chunk_count));
      for (std::uint64_t begin = 0; begin < count; begin += length) {
        Chunk& chunk = chunks[chunk_count++];
        chunk.tensor = tasks.size() - 1;
        chunk.begin = begin;
        chunk.end = std::min(begin + length, count);
      }
      total += count;
    }
    return total;
  }

  void scan_chunks(std::span<const ScanInput> inputs, std::size_t worker_count) {
    while (workers.size() < worker_count) workers.push_back(std::make_unique<ChunkScanner>(simd));
    const auto scan_chunk = [&](std::size_t place, std::size_t seat) {
      Chunk& chunk = chunks[place];
      chunk.partial = workers[seat]->scan(inputs[chunk.tensor].view, chunk.begin, chunk.end, chunk.bins);
      Task& task = tasks[chunk.tensor];
      if (task.chunk_count > 1 && ++std::atomic_ref(task.finished) == task.chunk_count) {
        merge_into_first(std::span(chunks).subspan(task.first_chunk, task.chunk_count));
      }
    };
    parallel_for(chunk_count, worker_count, std::ref(scan_chunk));
  }

  void write(std::span<const ScanInput> inputs, std::span<std::byte> bytes) const {
    const ScanOutput output(bytes.data(), inputs.size());
    const std::size_t room = (bytes.size() - bins_offset(inputs.size())) / sizeof(BinCount);
    const Chunk nothing;
    std::uint32_t used = 0;
    Totals totals;
    for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
      const Chunk& whole = tasks[tensor].chunk_count > 0 ? chunks[tasks[tensor].first_chunk] : nothing;
      ScanEntry entry{whole.partial, ScanEntry::kNoRoom};
      if (whole.bins.size() <= room - used) {
        entry.first_bin = used;
        entry.bin_count = whole.bins.size();
        std::ranges::copy(whole.bins, output.bins() + used);
        used += whole.bins.size();
      }
      output.entry(tensor) = entry;
      if (inputs[tensor].in_totals)
        totals = merge(totals, totals_of(entry.partial, tensor, inputs[tensor].in_norm));
    }
    output.header() = {totals, bins_offset(inputs.size()) + used * sizeof(BinCount)};
  }
};

Scanner::Scanner(InstructionSet widest) : state_(new State{.simd = simd_for(widest)}) {}

Scanner::~Scanner() = default;

void Scanner::scan(std::span<const ScanInput> inputs, std::span<std::byte> output, int threads) {
  const DefaultFloatMode float_mode;
  const std::uint64_t worth_waking = state_->cut(inputs) / kChunkElements;
  state_->scan_chunks(inputs,
                      worth_waking > 1 ? std::min<std::uint64_t>(worth_waking, thread_count(threads)) : 1);
  state_->write(inputs, output);
}

}  // namespace monitor::kernels::cpu
