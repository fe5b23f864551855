// Writes the history of a long synthetic run, through the daemon's own writer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace monitor::bench {

struct LongRun {
  std::string id;
  std::string name;
  std::int64_t steps = 0;
  std::size_t tensors = 0;
  std::int64_t whole_steps = 0;  // at the end; more than the default retention keeps

  // A one-step spike with an alert comes 40 times, and its origin's norm is then about kSpike times its
  // usual.
  static constexpr double kSpike = 1000;
  [[nodiscard]] std::int64_t spike_step(std::int64_t number) const {
    return steps / 40 * number + steps / 83;
  }
  [[nodiscard]] std::size_t spike_origin(std::int64_t number) const { return (17 + 61 * number) % tensors; }
};

// Steps that retention would thin anyway are written already thinned, and most of them without histograms,
// unless `every_step_whole`. That spares most of the time, and leaves a file of the same size and shape.
void write_history(const LongRun& run, const std::filesystem::path& folder, bool every_step_whole);

std::string tensor_name(std::size_t place);

}  // namespace monitor::bench
