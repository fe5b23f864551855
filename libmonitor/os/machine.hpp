// Telling this machine and its processes from others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace monitor::os {

std::string host_name();

// When and where a living process started, which tells it from any other with the same pid. Histories store
// it.
std::optional<std::int64_t> process_birth(std::int64_t pid);

// Whether its pid means anything here. A container may share the host's name and not its processes.
bool was_born_here(std::int64_t birth);

enum class Condition : std::uint8_t { running, stopped, gone };  // gone from the moment it begins to exit

// Allocates nothing and takes no lock. A process that cannot be inspected counts as running.
Condition condition_of(std::int64_t pid) noexcept;

// The CPU time that all its threads have used so far.
std::optional<double> process_cpu_s(std::int64_t pid);

}  // namespace monitor::os
