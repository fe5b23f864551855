// Hand-made steps, and a history to put them in.
#pragma once

#include <limits>

#include "daemon/history/reader.hpp"
#include "daemon/runs/runs.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::test {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr const char* kRunId = "00000000000000a1";

// A float32 tensor, by its stored values. One with no values is absent.
struct Values {
  std::string name;
  std::vector<float> values;
  std::vector<std::int64_t> shape;  // default: one axis
  model::TensorKind kind = model::TensorKind::gradient;
};

// Its sequence number is step + 1.
model::StepRecord record_of(std::int64_t step, const std::vector<Values>& tensors,
                            std::optional<double> loss_scale = std::nullopt);

// A run of this process, started now.
model::RunInfo run_info(const std::string& id = kRunId, const std::string& name = "gpt");

// The daemon's runs in a sandbox, with a clock that tests can move.
class History {
 public:
  History() { restart(); }

  void restart();
  std::unique_ptr<daemon::RunSink> open(const std::string& config = "",
                                        const model::RunInfo& run = run_info());
  [[nodiscard]] std::vector<std::filesystem::path> files_of(const std::string& run) const;  // one an attempt
  [[nodiscard]] history::Reader read() const { return history::Reader(files_of(kRunId)); }

  // Records a whole run.
  void record(const std::vector<model::StepRecord>& steps, const std::string& config = "",
              const model::RunInfo& run = run_info());

  Sandbox sandbox;
  std::chrono::nanoseconds later{};
  std::unique_ptr<daemon::Runs> runs;
};

}  // namespace monitor::test
