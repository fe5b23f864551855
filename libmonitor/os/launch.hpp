// Starting programs, and the daemon on demand, for clients and readers alike.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <vector>

#include "libmonitor/os/paths.hpp"

namespace monitor::os {

// One of our programs: beside this program or library, in ../bin from there, or else the bare name.
std::filesystem::path find_program(const char* name);

// Gives a child one of our descriptors under another number.
struct Redirection {
  int ours;
  int childs;
};

struct Surroundings {
  std::vector<std::string> variables;  // NAME=value, laid over ours
  bool apart = false;                  // leads a process group of its own, with no signal blocked or ignored
};

// Searches PATH for a bare name. `arguments` begins with the name that the child sees. Throws
// "cannot start `what`".
pid_t spawn(const std::filesystem::path& program, const std::vector<std::string>& arguments,
            std::initializer_list<Redirection> redirections, const std::string& what,
            const Surroundings& surroundings = {});

// Runs `monitord --detach`, which does no harm when a daemon runs already. Returns once the daemon listens
// and throws its complaint when it cannot. A daemon started this way exits when idle.
void start_daemon(const Paths& paths);

// That also returns when the daemon is killed before it listens, so it is worth this many calls.
inline constexpr int kMostStarts = 3;

// Whether a signal has stopped the daemon, so that waiting for its answer is of no use.
bool is_daemon_stopped(const Paths& paths);

}  // namespace monitor::os
