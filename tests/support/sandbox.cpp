#include "tests/support/sandbox.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::test {
namespace fs = std::filesystem;

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "monitor-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) os::throw_errno("mkdtemp");
  root_ = pattern;
  ::setenv("MONITOR_DIR", (root_ / "history").c_str(), 1);
  ::unsetenv("MONITOR_CONFIG");
  ::unsetenv("MONITOR_DISABLE");
  paths_ = os::Paths::resolve();
}

Sandbox::~Sandbox() {
  if (const pid_t daemon = daemon_pid(); daemon != 0 && daemon != ::getpid()) ::kill(daemon, SIGKILL);
  std::error_code ignored;
  fs::remove_all(root_, ignored);
  fs::remove_all(paths_.runtime, ignored);
}

fs::path Sandbox::write(const std::string& name, const std::string& text) const {
  std::ofstream(root_ / name, std::ios::binary) << text;
  return root_ / name;
}

pid_t Sandbox::daemon_pid() const {
  const os::Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  paths_.query_socket().native().copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (::connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) return 0;
  ucred peer{};
  socklen_t size = sizeof(peer);
  ::getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

std::vector<pid_t> Sandbox::worker_pids() const {
  std::vector<pid_t> workers;
  const pid_t daemon = daemon_pid();
  if (daemon == 0) return workers;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    pid_t pid = 0;
    pid_t parent = 0;
    std::string name;
    char state = 0;
    std::ifstream(entry.path() / "stat") >> pid >> name >> state >> parent;
    if (parent == daemon && state != 'Z') workers.push_back(pid);
  }
  return workers;
}

}  // namespace monitor::test
