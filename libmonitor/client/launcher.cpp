#include "libmonitor/client/launcher.hpp"

#include <array>
#include <charconv>
#include <optional>

#include "kernels/core/formatted.hpp"
#include "libmonitor/client/description.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/os/paths.hpp"

namespace monitor::client {
namespace {

using os::environment;

struct Launcher {
  const char* rank;
  const char* world_size;
};

// The innermost first: srun may start torchrun or mpirun. SLURM_NTASKS would not do, since a batch script has
// it too, and is one process.
constexpr std::array kLaunchers{
    Launcher{"RANK", "WORLD_SIZE"}, Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    Launcher{"PMI_RANK", "PMI_SIZE"}, Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

std::optional<std::int32_t> number_in(const char* variable) {
  const std::string text = environment(variable);
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && *end == '\0' && number >= 0 ? std::optional(number) : std::nullopt;
}

// The same on every node. It need not differ between launches, which the daemon tells apart.
std::string job_name() {
  if (const std::string id = environment("TORCHELASTIC_RUN_ID"); !id.empty() && id != "none") return id;
  if (const std::string id = environment("SLURM_JOB_ID"); !id.empty()) {
    const std::string step = environment("SLURM_STEP_ID");
    return "slurm-" + id + (step.empty() ? "" : "." + step);
  }
  if (const std::string address = environment("MASTER_ADDR"); !address.empty()) {
    return address + ":" + environment("MASTER_PORT");
  }
  return environment("PMIX_NAMESPACE");
}

JobPlace launched_place() {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number_in(launcher.rank);
    const auto world_size = number_in(launcher.world_size);
    if (!rank || !world_size || *rank >= *world_size || *world_size > MONITOR_MAX_WORLD_SIZE) continue;
    if (*world_size == 1) break;
    const auto restarts = number_in("TORCHELASTIC_RESTART_COUNT");
    return {job_name(), restarts.value_or(number_in("SLURM_RESTART_COUNT").value_or(0)), *rank, *world_size};
  }
  return {};
}

}  // namespace

JobPlace place_in_job(const monitor_run_options& options) {
  if (options.attempt < 0 || options.rank < 0) bad_argument("a run's attempt and rank cannot be negative");
  if (options.world_size < 0 || options.world_size > MONITOR_MAX_WORLD_SIZE) {
    bad_argument(formatted("world_size is {}, but must be from 1 to {}, or 0 to ask the launcher",
                           options.world_size, MONITOR_MAX_WORLD_SIZE));
  }
  JobPlace place = options.world_size == 1 ? JobPlace() : launched_place();
  if (options.job != nullptr) place.job = checked_name(options.job, "the job");
  if (options.attempt != 0) place.attempt = options.attempt;
  if (options.rank != 0 || options.world_size != 0) place.rank = options.rank;
  if (options.world_size != 0) place.world_size = options.world_size;
  if (place.world_size > 1 && place.rank >= place.world_size) {
    bad_argument(formatted("rank is {}, but the ranks of a job of {} count from 0 to {}", place.rank,
                           place.world_size, place.world_size - 1));
  }
  return place;
}

}  // namespace monitor::client
