#include "libmonitor/os/launch.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <stdexcept>

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::os {
namespace fs = std::filesystem;
namespace {

constexpr int kStartTimeoutMs = 5000;
constexpr int kLookMs = 20;

fs::path this_module() {
  Dl_info info{};
  link_map* module = nullptr;
  ::dladdr1(&kStartTimeoutMs, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_library = module != nullptr && module->l_name[0] != '\0';
  std::error_code ignored;
  return fs::canonical(is_library ? module->l_name : "/proc/self/exe", ignored);
}

// Taken at load time: the loader's name for a library may be relative to the working directory. Never
// destroyed, since a trainer may exit while its run's thread is starting a daemon.
const fs::path& kModuleDirectory = *new fs::path(this_module().parent_path());

// The starting daemon closes its standard error once it listens, or writes its complaint there.
std::string read_complaint(const Descriptor& pipe, pid_t starter) {
  std::string text;
  std::array<char, 1024> buffer{};
  for (int waited_ms = 0; waited_ms < kStartTimeoutMs;) {
    pollfd readable{pipe.get(), POLLIN, 0};
    if (::poll(&readable, 1, kLookMs) == 0) {
      if (condition_of(starter) == Condition::stopped) return {};
      waited_ms += kLookMs;
      continue;
    }
    const auto got = ::read(pipe.get(), buffer.data(), buffer.size());
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return text.substr(0, text.find_last_not_of('\n') + 1);
    text.append(buffer.data(), got);
  }
  return "monitord did not start in time";
}

std::vector<char*> c_list(const std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
  list.push_back(nullptr);
  return list;
}

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> all = variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view ours(*entry);
    const auto replaces = [&](const std::string& each) {
      return each.starts_with(ours.substr(0, ours.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) all.emplace_back(ours);
  }
  return all;
}

}  // namespace

fs::path find_program(const char* name) {
  for (const fs::path& folder : {kModuleDirectory, kModuleDirectory.parent_path() / "bin"}) {
    if (::access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return name;
}

pid_t spawn(const fs::path& program, const std::vector<std::string>& arguments,
            std::initializer_list<Redirection> redirections, const std::string& what,
            const Surroundings& surroundings) {
  const std::vector<std::string> variables = environment_with(surroundings.variables);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (surroundings.apart) {
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, childs] : redirections) ::posix_spawn_file_actions_adddup2(&actions, ours, childs);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, program.c_str(), &actions, &attributes, c_list(arguments).data(),
                                   c_list(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + what);
  return child;
}

void start_daemon(const Paths& paths) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot start monitord");
  const Descriptor complaints(ends[0]);
  Descriptor daemon_end(ends[1]);

  const fs::path program = find_program("monitord");
  const pid_t child = spawn(program, {program, "--detach", "--dir", paths.history},
                            {{daemon_end.get(), STDERR_FILENO}}, program, {.apart = true});

  daemon_end = {};
  const std::string complaint = read_complaint(complaints, child);
  // It only forks the daemon, which then leaves its group. One that is stopped or stuck must not hold us up.
  if (::waitpid(child, nullptr, WNOHANG) == 0) {
    ::kill(-child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  if (!complaint.empty()) throw std::runtime_error(complaint);
}

bool is_daemon_stopped(const Paths& paths) {
  pid_t pid = 0;
  return std::ifstream(paths.pid_file()) >> pid && condition_of(pid) == Condition::stopped;
}

}  // namespace monitor::os
