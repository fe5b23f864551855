#include <algorithm>
#include <utility>

#include "kernels/cuda/device.hpp"
#include "kernels/cuda/error.hpp"
#include "kernels/cuda/scan.hpp"
#include "kernels/cuda/upload.hpp"

namespace monitor::kernels::cuda {
namespace {

// Long segments spread a block's fixed cost; they shorten towards the end of the list so that all
// multiprocessors finish together.
constexpr std::uint64_t kLongestSegmentChunks = 1024;
constexpr std::uint64_t kShortestSegmentChunks = 32;

std::uint64_t ceil_div(std::uint64_t a, std::uint64_t b) { return (a + b - 1) / b; }

Task task_for(const ScanInput& input) {
  const TensorView& view = input.view;
  Task task{.data = static_cast<const std::byte*>(view.data),
            .count = view.layout.count(),
            .dtype = view.dtype,
            .in_totals = input.in_totals,
            .order = Order::gathered,
            .layout = view.layout.merged()};
  if (task.layout.is_contiguous()) {
    task.order = Order::row_major;
  } else if (const auto inverse = task.layout.inverse(); inverse && task.count <= kNowhere) {
    task.order = Order::permuted;
    task.layout = *inverse;
  }
  if (task.order != Order::gathered && task.count > 0) {
    task.lead = reinterpret_cast<std::uintptr_t>(view.data) % kVectorBytes / size_of(view.dtype);
  }
  return task;
}

std::uint64_t chunks_of(const Task& task) {
  return ceil_div((task.lead + task.count) * size_of(task.dtype), kChunkBytes);
}

// Every task gets at least one segment, since its block is what writes the result.
std::vector<Segment> cut(std::span<Task> tasks) {
  std::uint64_t remaining = 0;
  for (const Task& task : tasks) remaining += chunks_of(task);
  const std::uint64_t shares = multiprocessor_count() * kBlocksPerMultiprocessor;

  std::vector<Segment> segments;
  for (std::uint32_t place = 0; place < tasks.size(); ++place) {
    Task& task = tasks[place];
    task.first_segment = segments.size();
    const std::uint64_t end = chunks_of(task);
    std::uint64_t chunk = 0;
    do {
      std::uint64_t length = std::clamp(remaining / shares, kShortestSegmentChunks, kLongestSegmentChunks) /
                             kBlockWarps * kBlockWarps;
      if (chunk + length + length / 4 >= end) length = end - chunk;
      segments.push_back(
          {place, static_cast<std::uint32_t>(chunk), static_cast<std::uint32_t>(chunk + length)});
      chunk += length;
      remaining -= length;
    } while (chunk < end);
    task.segment_count = segments.size() - task.first_segment;
  }
  return segments;
}

}  // namespace

ScanPlan::ScanPlan(std::span<const ScanInput> inputs) : task_count_(inputs.size()) {
  std::vector<Task> tasks(inputs.size());
  std::ranges::transform(inputs, tasks.begin(), task_for);
  const std::vector<Segment> segments = cut(tasks);
  segment_count_ = segments.size();
  std::uint32_t histogram_count = 0;
  for (Task& task : tasks) {
    if (task.segment_count > 1) task.table = histogram_count++;
  }

  const auto reserve = [&](std::size_t bytes) {
    constexpr std::size_t kAlignment = 256;
    return std::exchange(scratch_bytes_, ceil_div(scratch_bytes_ + bytes, kAlignment) * kAlignment);
  };
  reserve(tasks.size() * sizeof(Task));
  segments_ = reserve(segments.size() * sizeof(Segment));
  progress_ = reserve(sizeof(Progress));
  finished_segments_ = reserve(tasks.size() * sizeof(std::uint32_t));
  histograms_ = reserve(std::size_t{histogram_count} * kBins * sizeof(std::uint64_t));
  summaries_ = reserve(segments.size() * sizeof(Summary));
  totals_ = reserve(tasks.size() * sizeof(Totals));

  tables_.resize(progress_);
  std::ranges::copy(std::as_bytes(std::span(tasks)), tables_.data());
  std::ranges::copy(std::as_bytes(std::span(segments)), tables_.data() + segments_);
}

void ScanPlan::upload(std::byte* scratch, cudaStream_t stream) const {
  cuda::upload(tables_, scratch, stream);
  check(cudaMemsetAsync(scratch + progress_, 0, summaries_ - progress_, stream),
        "cannot clear the scan's scratch memory");
}

void ScanPlan::launch(std::byte* scratch, const ScanTarget& target, cudaStream_t stream) const {
  launch_scan({.tasks = reinterpret_cast<const Task*>(scratch),
               .segments = reinterpret_cast<const Segment*>(scratch + segments_),
               .progress = reinterpret_cast<Progress*>(scratch + progress_),
               .finished_segments = reinterpret_cast<std::uint32_t*>(scratch + finished_segments_),
               .tables = reinterpret_cast<unsigned long long*>(scratch + histograms_),
               .summaries = reinterpret_cast<Summary*>(scratch + summaries_),
               .totals = reinterpret_cast<Totals*>(scratch + totals_),
               .task_count = task_count_,
               .target = target},
              segment_count_, stream);
}

}  // namespace monitor::kernels::cuda
