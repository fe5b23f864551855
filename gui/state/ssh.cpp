#include "gui/state/ssh.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "libmonitor/os/launch.hpp"
#include "libmonitor/query/client.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::gui {
namespace {

using namespace std::chrono_literals;

// A login may print anything, such as a message of the day, so the answer is framed.
const std::string kBegin = "libmonitor-begin";
const std::string kEnd = "libmonitor-end";
constexpr std::size_t kMaxOutputBytes = 1 << 20;
constexpr int kStopCheckMs = 100;

std::string trimmed(std::string text) {
  std::erase(text, '\r');
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.erase(0, text.find_first_not_of(" \n"));
}

std::string quoted_for_shell(const std::string& text) {
  std::string quoted = "'";
  for (const char character : text) quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

// The answer is an array of one status, whose log lies beside the socket.
std::filesystem::path socket_in(const std::string& answer) {
  const std::size_t first = answer.find('{');
  const auto status = query::Json<query::Status>::read(answer.substr(first, answer.rfind('}') + 1 - first));
  return os::Paths{.runtime = std::filesystem::path(status.log).parent_path()}.query_socket();
}

}  // namespace

Tunnel::Tunnel(std::string host, std::string monitorctl)
    : host_(std::move(host)), monitorctl_(std::move(monitorctl)) {
  const os::Paths paths = os::Paths::resolve();
  paths.prepare_runtime();
  std::string name = paths.runtime / "ssh-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) os::throw_errno("cannot create " + name);
  folder_ = name;
}

Tunnel::~Tunnel() {
  log_out();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Tunnel::open(const std::stop_token& stop) {
  if (os::Clock::now() < retry_at_) throw query::Unreachable(failure_);
  try {
    if (ssh_ != 0 && ::waitpid(ssh_, nullptr, WNOHANG) != 0) ssh_ = 0;
    if (ssh_ == 0) log_in();
    const std::string answer = run_status(stop);
    if (!answer.ends_with(']')) {
      throw std::runtime_error(answer + "\n`" + monitorctl_ +
                               " status` fails there. Say how to run it with --remote-command");
    }
    if (!forwarded_) forward(socket_in(answer));
    pause_ = 0s;
  } catch (const std::exception& error) {
    failure_ = "ssh " + host_ + ": " + error.what();
    pause_ = std::clamp(2 * pause_, 2s, 120s);
    retry_at_ = os::Clock::now() + pause_;
    throw query::Unreachable(failure_);
  }
}

void Tunnel::log_in() {
  log_out();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) os::throw_errno("socketpair");
  shell_ = os::Descriptor(ends[0]);
  const os::Descriptor theirs(ends[1]);
  errors_ = os::Descriptor::checked(::memfd_create("ssh errors", MFD_CLOEXEC), "memfd_create");
  // The options undo what a config may hold for interactive logins, and notice a network that has gone.
  ssh_ = os::spawn(
      "ssh",
      {"ssh", "-T", "-x", "-oControlMaster=yes", "-oControlPersist=no", "-S", folder_ / "control",
       "-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oServerAliveInterval=5",
       "-oServerAliveCountMax=4", "--", host_, "sh"},
      {{theirs.get(), STDIN_FILENO}, {theirs.get(), STDOUT_FILENO}, {errors_.get(), STDERR_FILENO}}, "ssh");
}

void Tunnel::log_out() {
  if (ssh_ != 0) {
    ::kill(ssh_, SIGTERM);
    ::waitpid(std::exchange(ssh_, 0), nullptr, 0);
  }
  forwarded_ = false;
  std::error_code ignored;
  for (const auto& left : {socket(), folder_ / "control"}) std::filesystem::remove(left, ignored);
}

std::string Tunnel::run_status(const std::stop_token& stop) {
  // Through eval, a command with an open quote is an error and not a shell that waits for more.
  const std::string line = "echo " + kBegin + "; (eval " + quoted_for_shell(monitorctl_) +
                           " status --json) </dev/null 2>&1; echo " + kEnd + "\n";
  ::send(shell_.get(), line.data(), line.size(), MSG_NOSIGNAL);  // a failure shows as the end of the output
  std::string output;
  while (!output.contains(kEnd)) {
    pollfd readable{shell_.get(), POLLIN, 0};
    if (::poll(&readable, 1, kStopCheckMs) <= 0 && !stop.stop_requested()) continue;
    std::array<char, 4096> buffer{};
    const auto got = stop.stop_requested() ? 0 : ::read(shell_.get(), buffer.data(), buffer.size());
    if (got <= 0 || output.size() > kMaxOutputBytes) {
      log_out();
      throw std::runtime_error(complaint());
    }
    output.append(buffer.data(), got);
  }
  output.erase(output.find(kEnd));
  return trimmed(output.substr(output.rfind(kBegin) + kBegin.size()));
}

void Tunnel::forward(const std::filesystem::path& remote) {
  // This only speaks to the first ssh, and must not bring the config's own forwardings along.
  const pid_t request = os::spawn("ssh",
                                  {"ssh", "-F", "/dev/null", "-S", folder_ / "control", "-O", "forward", "-L",
                                   socket().string() + ":" + remote.string(), "--", host_},
                                  {{errors_.get(), STDERR_FILENO}}, "ssh");
  int status = 0;
  ::waitpid(request, &status, 0);
  if (status != 0) throw std::runtime_error("cannot forward " + remote.string() + ": " + complaint());
  forwarded_ = true;
}

// The last of it, which holds the cause.
std::string Tunnel::complaint() const {
  constexpr off_t kBytes = 600;
  std::string text(kBytes, '\0');
  const off_t from = std::max<off_t>(::lseek(errors_.get(), 0, SEEK_END) - kBytes, 0);
  text.resize(std::max<ssize_t>(::pread(errors_.get(), text.data(), kBytes, from), 0));
  return text.empty() ? "the connection was closed" : trimmed(text);
}

}  // namespace monitor::gui
