// A trainer's use of the virtual-memory API. One test program has CUDA's, and another a fake in host memory.
#pragma once

#include <cmath>
#include <map>
#include <set>

#include "tests/e2e/rig.hpp"

namespace monitor::test {

inline constexpr std::size_t kChunkBytes = std::size_t{2} << 20;
inline constexpr std::int64_t kChunkFloats = kChunkBytes / sizeof(float);

struct VirtualMemory {
  static void* reserve(std::size_t bytes);
  static void free(void* base, std::size_t bytes);
  static void map(void* address, std::size_t bytes, bool exportable);  // new memory
  static void unmap(void* address, std::size_t bytes);                 // after all queued work
};

// Addresses for `slots` times kChunkBytes.
class Reservation {
 public:
  explicit Reservation(std::size_t slots)
      : bytes_(slots * kChunkBytes), base_(static_cast<float*>(VirtualMemory::reserve(bytes_))) {}
  ~Reservation() {
    while (!lengths_.empty()) unmap(lengths_.begin()->first);
    VirtualMemory::free(base_, bytes_);
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  [[nodiscard]] float* at(std::size_t slot) const { return base_ + slot * kChunkFloats; }

  void map(std::size_t slot, std::size_t length = 1, bool exportable = true) {
    VirtualMemory::map(at(slot), length * kChunkBytes, exportable);
    lengths_[slot] = length;
  }
  void map_each(std::size_t first, std::size_t end) {
    for (std::size_t slot = first; slot < end; ++slot) map(slot);
  }
  void unmap(std::size_t slot) {
    VirtualMemory::unmap(at(slot), lengths_.extract(slot).mapped() * kChunkBytes);
  }

 private:
  std::size_t bytes_;
  float* base_;
  std::map<std::size_t, std::size_t> lengths_;
};

// A run that waits for each of its steps.
class WaitingRun {
 public:
  explicit WaitingRun(Rig& rig, const monitor_run_options& options = kThroughDaemon)
      : rig_(rig), run_("chunks", options) {}

  Run* operator->() { return &run_; }

  // The sum of the squares.
  double scan(const std::vector<Tensor>& tensors) {
    run_.step(tensors, {.stream = rig_.stream()});
    const double norm = run_.wait_verdict().grad_norm;
    return std::round(norm * norm);
  }
  double scan(const float* data, std::int64_t count) { return scan({rig_.tensor("g", data, {count})}); }

  // Closes the run, and gives the reasons why any steps were scanned in process.
  std::string reasons() {
    run_.close();
    std::set<std::string> found;
    for (const auto& step : all_steps(rig_.reader, "chunks")) {
      if (step.placement != "daemon") found.insert(step.placement_reason);
    }
    std::string text;
    for (const std::string& reason : found) text += reason + ";";
    return text;
  }

 private:
  Rig& rig_;
  Run run_;
};

}  // namespace monitor::test
