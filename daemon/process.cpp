#include "daemon/process.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "libmonitor/os/clock.hpp"
#include "libmonitor/protocol/socket.hpp"

namespace monitor::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto kClaimTimeout = 4s;
constexpr std::uintmax_t kMaxOldLogBytes = 1 << 20;

}  // namespace

void close_inherited_descriptors() {
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (descriptor > STDERR_FILENO) ::close(descriptor);
  }
  const int nothing = ::open("/dev/null", O_RDWR);
  ::dup2(nothing, STDIN_FILENO);
  ::dup2(nothing, STDOUT_FILENO);
  if (nothing > STDERR_FILENO) ::close(nothing);
}

// In one write of fixed width, so that nobody finds the file empty.
void publish_pid(const os::Paths& paths, pid_t pid) {
  const os::Descriptor file(::open(paths.pid_file().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  ::dprintf(file.get(), "%10d\n", pid);
}

void detach(const os::Paths& paths) {
  const pid_t child = ::fork();
  if (child < 0) os::throw_errno("cannot fork");
  // Both do, so that our starter can see either of them stopped: by this pid, or else in its process group.
  publish_pid(paths, child > 0 ? child : ::getpid());
  if (child > 0) std::_Exit(EXIT_SUCCESS);
  ::setsid();
  std::filesystem::current_path("/");
}

void log_to_file(const os::Paths& paths) {
  std::error_code missing;
  const bool start_afresh = std::filesystem::file_size(paths.log_file(), missing) > kMaxOldLogBytes;
  const auto log = os::Descriptor::checked(
      ::open(paths.log_file().c_str(),
             O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (start_afresh ? O_TRUNC : 0), 0600),
      "cannot open " + paths.log_file().string());
  ::dup2(log.get(), STDERR_FILENO);
}

os::Descriptor claim(const os::Paths& paths) {
  paths.prepare_runtime();
  // The lock is on the directory, which also keeps systemd-tmpfiles from cleaning it during a long run.
  auto lock = os::Descriptor::checked(::open(paths.runtime.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                      "cannot open " + paths.runtime.string());
  const auto deadline = os::Clock::now() + kClaimTimeout;
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {  // its holder may be starting or stopping
    if (protocol::Socket::connect(paths.client_socket())) return {};
    if (os::Clock::now() > deadline)
      throw std::runtime_error("another monitord holds " + paths.runtime.string() + " but does not listen");
    std::this_thread::sleep_for(5ms);
  }
  return lock;
}

bool is_claim_of(const os::Descriptor& lock, const os::Paths& paths) {
  struct stat held{};
  struct stat named{};
  return ::fstat(lock.get(), &held) == 0 && ::stat(paths.runtime.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void allow_many_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

os::Descriptor watch_stop_signals() {
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);  // the write fails instead
  // Whoever started us may have ignored these.
  for (const int number : {SIGCHLD, SIGTERM, SIGINT}) std::signal(number, SIG_DFL);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  ::sigaddset(&signals, SIGINT);
  ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  return os::Descriptor::checked(::signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals");
}

}  // namespace monitor::daemon
