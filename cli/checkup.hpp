// What `doctor` finds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libmonitor/model/names.hpp"

namespace monitor::cli {

// With a `warning` the monitor works, but less well than it could.
enum class Verdict : std::uint8_t { ok, warning, problem };

constexpr auto names_of(Verdict) { return std::array{"ok", "warning", "problem"}; }

struct Check {
  std::string check;
  Verdict status = Verdict::ok;
  std::string detail;  // with the remedy, unless all is well
};

// The NVIDIA driver and each GPU. It makes no CUDA context, which could take a running trainer's last memory.
std::vector<Check> check_gpus();

// These train for a step through libmonitor.so, with a daemon and a history of their own.
Check try_hand_off(std::optional<int> gpu);
Check try_receivers(const std::string& config);

}  // namespace monitor::cli
