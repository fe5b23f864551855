// Where a step is scanned, and why. The numbers are part of the protocol and the history.
#pragma once

#include <cstdint>
#include <string_view>

namespace monitor::model {

// What the user asks for.
enum class PlacementPolicy : std::uint8_t { automatic = 1, daemon = 2, in_process = 3 };

// What happened: the daemon scanned the step, or the client did for one of the other reasons.
enum class Placement : std::uint8_t {
  daemon = 0,
  requested,
  settling,
  private_memory,
  unshared_gpu,
  graph_capture,
  daemon_away,
  daemon_late,
  worker_starting,
  worker_refused,
  no_room,
  nothing_to_scan,
};

constexpr bool is_placement(std::uint32_t number) {
  return number <= static_cast<std::uint32_t>(Placement::nothing_to_scan);
}

constexpr std::string_view name_of(Placement placement) {
  return placement == Placement::daemon ? "daemon" : "in_process";
}

constexpr std::string_view reason_for(Placement placement) {
  switch (placement) {
    case Placement::daemon:
      return "the daemon maps the tensors";
    case Placement::requested:
      return "in_process was asked for";
    case Placement::settling:
      return "the trainer's memory has not settled";
    case Placement::private_memory:
      return "the tensors' memory cannot be exported";
    case Placement::unshared_gpu:
      return "the GPU is in exclusive mode or under MPS";
    case Placement::graph_capture:
      return "the step is part of a captured graph";
    case Placement::daemon_away:
      return "the daemon was away";
    case Placement::daemon_late:
      return "the daemon was late";
    case Placement::worker_starting:
      return "the scan worker was starting";
    case Placement::worker_refused:
      return "the scan worker could not take the step; monitord.log says why";
    case Placement::no_room:
      return "the GPU has too little free memory for the daemon";
    case Placement::nothing_to_scan:
      return "the step has no elements";
  }
  return "unknown";
}

}  // namespace monitor::model
