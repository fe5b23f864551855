#include "libmonitor/client/greeting.hpp"

#include <fstream>
#include <random>

#include "kernels/core/formatted.hpp"
#include "libmonitor/client/description.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/client/launcher.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/home.hpp"

namespace monitor::client {
namespace {

std::string command_line() {
  std::ifstream file("/proc/self/cmdline");
  std::string command;
  for (std::string word; std::getline(file, word, '\0');) command += (command.empty() ? "" : " ") + word;
  return command;
}

std::string config_path(const char* chosen) {
  return os::full_path(chosen != nullptr ? chosen : os::environment("MONITOR_CONFIG"));
}

}  // namespace

std::string new_run_id() {
  std::random_device entropy;
  return formatted("{:08x}{:08x}", entropy(), entropy());
}

protocol::Hello hello_for(const monitor_run_options& options, const std::string& id) {
  const JobPlace place = place_in_job(options);
  return {.attempt = place.attempt,
          .rank = place.rank,
          .started_ns = os::wall_time_ns(),
          .id = {id},
          .name = checked_name(options.name, "the run"),
          .job = {place.job.empty() && place.world_size == 1 ? id : place.job},
          .config = {config_path(options.config)},
          .command = {command_line()},
          .slurm_job = {os::environment("SLURM_JOB_ID")},
          .world_size = place.world_size};
}

}  // namespace monitor::client
