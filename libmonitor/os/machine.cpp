#include "libmonitor/os/machine.hpp"

#include <sys/utsname.h>

#include <ctime>
#include <fstream>
#include <sstream>

namespace monitor::os {

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::optional<std::int64_t> process_birth(std::int64_t pid) {
  constexpr int kStateField = 3;  // as numbered in proc_pid_stat(5)
  constexpr int kStartTimeField = 22;
  std::string text;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));  // the name before it may hold anything
  std::string state;
  std::string skipped;
  std::int64_t birth = 0;
  fields >> state;
  for (int field = kStateField + 1; field < kStartTimeField; ++field) fields >> skipped;
  if (!(fields >> birth) || state == "Z") return std::nullopt;
  return birth;
}

std::optional<double> process_cpu_s(std::int64_t pid) {
  clockid_t clock{};
  timespec used{};
  if (pid <= 0 || ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 ||
      ::clock_gettime(clock, &used) != 0) {
    return std::nullopt;
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace monitor::os
