// Measures how long a trainer has sent no step, and whether it is running meanwhile.
#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>

#include "daemon/rules/metrics.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::daemon {

// A notebook's kernel or an interpreter's prompt, where a pause is the user thinking.
inline bool is_interactive(std::string_view command) {
  for (const char* sign : {"ipykernel", "ipython", "IPython", "colab_kernel", "marimo", "spyder_kernels",
                           "pydevconsole", "debugpy", "-m pdb"}) {
    if (command.contains(sign)) return true;
  }
  const std::string_view program = command.substr(0, command.find(' '));
  if (!program.substr(program.rfind('/') + 1).starts_with("python")) return false;
  for (const auto part : std::views::split(command.substr(program.size()), ' ')) {
    const std::string_view word(part.begin(), part.end());
    if (word == "-i") return true;
    if (!word.empty() && (!word.starts_with('-') || word == "-"))
      return false;  // a script, module or command
  }
  return true;
}

class SilenceMeter {
 public:
  SilenceMeter(std::int64_t pid, std::int64_t now_ns) : pid_(pid), now_ns_(now_ns) {}

  void note_step() { idle_s_ = blocked_s_ = 0; }

  Silence measure(std::int64_t now_ns) {
    // A machine that slept, or a job that was suspended with its daemon, has not stalled.
    const double elapsed_s = std::clamp(static_cast<double>(now_ns - now_ns_) / 1e9, 0.0, kLongestTickS);
    now_ns_ = now_ns;
    idle_s_ += elapsed_s;
    since_sample_s_ += elapsed_s;
    if (since_sample_s_ >= kSampleS) {
      const std::optional<double> cpu_s = os::process_cpu_s(pid_);
      const bool is_blocked = cpu_s && cpu_s_ && *cpu_s - *cpu_s_ < kBusyShare * since_sample_s_;
      blocked_s_ = is_blocked ? std::min(blocked_s_ + since_sample_s_, idle_s_) : 0;
      cpu_s_ = cpu_s;
      since_sample_s_ = 0;
    }
    return {std::round(idle_s_), std::round(blocked_s_)};
  }

 private:
  static constexpr double kLongestTickS = 10;
  static constexpr double kSampleS = 2;
  static constexpr double kBusyShare = 0.05;  // of a core; the threads of idle libraries use less

  std::int64_t pid_;
  std::int64_t now_ns_;
  double idle_s_ = 0;
  double blocked_s_ = 0;
  double since_sample_s_ = 0;
  std::optional<double> cpu_s_;
};

}  // namespace monitor::daemon
