// What the daemon concludes from a run's steps. The numbers are part of the history.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "libmonitor/model/names.hpp"

namespace monitor::model {

enum class Severity : std::uint8_t { info, warning, critical };

constexpr auto names_of(Severity) { return std::array{"info", "warning", "critical"}; }

struct Alert {
  std::int64_t step = 0;
  std::string rule;
  Severity severity = Severity::warning;
  std::optional<std::string> tensor;  // the worst one, where a tensor is to blame
  double value = 0;                   // may be infinite
  std::string message;
  std::int32_t attempt = 0;          // filled in when it is read from the history
  std::optional<std::int32_t> rank;  // where one is to blame
};

// As the trainer's terminal and a chat message show it.
inline std::string line_of(const Alert& alert) {
  return std::string(name_of(alert.severity)) + " at step " + std::to_string(alert.step) + ": " + alert.rule +
         ": " + alert.message;
}

// `hold` is a bad step that kept the scale. `reset` is a change that the step does not explain.
enum class Decision : std::uint8_t { grow, backoff, hold, reset };

constexpr auto names_of(Decision) { return std::array{"grow", "backoff", "hold", "reset"}; }

struct ScaleDecision {
  std::int64_t step = 0;
  Decision decision = Decision::hold;
  double scale_before = 0;
  double scale_after = 0;
  std::optional<std::string> tensor;  // the first that overflowed
  std::string reason;
  std::int32_t attempt = 0;  // filled in when it is read from the history
};

}  // namespace monitor::model
