#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/core/formatted.hpp"
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/error.hpp"
#include "kernels/cuda/scan.hpp"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

// A block idles for some microseconds at its start and end, so few and long segments are best. Up to this
// length all run at once.
constexpr std::uint64_t kOneWaveChunks = 256;
// In longer lists they shorten towards the end, so that all multiprocessors finish together.
constexpr std::uint64_t kLongestChunks = 1024;
constexpr std::uint64_t kLastChunks = 104;
constexpr std::uint64_t kShortestChunks = 16;
constexpr std::uint64_t kMostChunks = std::uint64_t{1} << 31;  // of a tensor

// Adds the tensor's walk to `walks` if the kernel will need it.
Task task_for(const ScanInput& input, std::vector<IndexedWalk>& walks) {
  const TensorView& view = input.view;
  Task task{.data = static_cast<const std::byte*>(view.data),
            .count = view.layout.count(),
            .dtype = view.dtype,
            .in_totals = input.in_totals,
            .in_norm = input.in_norm,
            .dense = true,
            .in_order = true};
  if (task.count == 0) return task;
  if (!view.layout.is_contiguous()) {
    task.walk = walks.size();
    walks.push_back(indexed_walk(view.layout));
    task.dense = walks.back().is_dense(kOffset);
    task.in_order = walks.back().is_dense(kIndex);
  }
  if (task.dense)
    task.lead = reinterpret_cast<std::uintptr_t>(view.data) % kVectorBytes / size_of(view.dtype);
  return task;
}

std::uint64_t chunks_of(const Task& task) {
  return divide_up<std::uint64_t>((task.lead + task.count) * size_of(task.dtype), kChunkBytes);
}

struct Cut {
  std::vector<Segment> segments;
  std::uint32_t table_count = 0;
};

// Every task gets at least one segment, since its block is what writes the result. The largest go first: the
// small ones then fill the gaps at the end, and have no segments to join.
Cut cut(std::vector<Task> tasks) {
  std::ranges::stable_sort(tasks, std::greater{}, chunks_of);
  std::uint64_t remaining = 0;
  for (const Task& task : tasks) remaining += chunks_of(task);
  const std::uint64_t seats = multiprocessor_count() * kBlocksPerMultiprocessor;
  const std::uint64_t one_wave = remaining * 8 / 7 / seats;  // some seats go to the ends of tensors
  const std::uint64_t shortest =
      one_wave <= kOneWaveChunks ? std::max(one_wave, kShortestChunks) : kLastChunks;

  Cut result;
  std::vector<Segment>& segments = result.segments;
  for (Task& task : tasks) {
    task.first_segment = segments.size();
    const std::uint64_t end = chunks_of(task);
    std::uint64_t chunk = 0;
    do {
      const std::uint64_t pieces =
          divide_up(end - chunk, std::clamp(remaining / seats, shortest, kLongestChunks));
      const std::uint64_t length =
          pieces > 1 ? divide_up(end - chunk, pieces * kBlockWarps) * kBlockWarps : end - chunk;
      segments.push_back({{}, static_cast<std::uint32_t>(chunk), static_cast<std::uint32_t>(chunk + length)});
      chunk += length;
      remaining -= length;
    } while (chunk < end);
    task.segment_count = segments.size() - task.first_segment;
    if (task.segment_count > 1) task.table = result.table_count++;
    for (Segment& segment : std::span(segments).subspan(task.first_segment)) segment.task = task;
  }
  return result;
}

}  // namespace

ScanPlan::ScanPlan(std::span<const ScanInput> inputs) : task_count_(inputs.size()) {
  std::vector<Task> tasks;
  std::vector<IndexedWalk> walks;
  tasks.reserve(inputs.size());
  for (const ScanInput& input : inputs) {
    Task& task = tasks.emplace_back(task_for(input, walks));
    task.place = tasks.size() - 1;
    if (chunks_of(task) > kMostChunks) {
      throw std::invalid_argument(formatted("tensor {}: its elements take more than 4 TiB", task.place));
    }
  }
  const auto [segments, table_count] = cut(std::move(tasks));
  segment_count_ = segments.size();

  const auto reserve = [&](std::size_t bytes) {
    constexpr std::size_t kAlignment = 256;
    return std::exchange(scratch_bytes_, round_up(scratch_bytes_ + bytes, kAlignment));
  };
  reserve(segments.size() * sizeof(Segment));
  walks_ = reserve(walks.size() * sizeof(IndexedWalk));
  progress_ = reserve(sizeof(std::uint64_t));
  finished_segments_ = reserve(inputs.size() * sizeof(std::uint32_t));
  histograms_ = reserve(std::size_t{table_count} * kBins * sizeof(std::uint64_t));
  summaries_ = reserve(segments.size() * sizeof(Summary));
  totals_ = reserve(inputs.size() * sizeof(Totals));

  tables_.resize(progress_);
  std::ranges::copy(std::as_bytes(std::span(segments)), tables_.data());
  std::ranges::copy(std::as_bytes(std::span(walks)), tables_.data() + walks_);
}

void ScanPlan::upload(std::byte* scratch, cudaStream_t stream) const {
  cuda::upload(tables_, scratch, stream);
  check(cudaMemsetAsync(scratch + progress_, 0, summaries_ - progress_, stream),
        "cannot clear the scan's scratch memory");
}

void ScanPlan::launch(std::byte* scratch, const ScanTarget& target, cudaStream_t stream) const {
  launch_scan({.segments = reinterpret_cast<const Segment*>(scratch),
               .walks = reinterpret_cast<const IndexedWalk*>(scratch + walks_),
               .progress = reinterpret_cast<unsigned long long*>(scratch + progress_),
               .finished_segments = reinterpret_cast<std::uint32_t*>(scratch + finished_segments_),
               .tables = reinterpret_cast<unsigned long long*>(scratch + histograms_),
               .summaries = reinterpret_cast<Summary*>(scratch + summaries_),
               .totals = reinterpret_cast<Totals*>(scratch + totals_),
               .task_count = task_count_,
               .target = target},
              segment_count_, stream);
}

}  // namespace monitor::kernels::cuda
