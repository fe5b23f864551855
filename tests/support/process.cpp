#include "tests/support/process.hpp"

#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "libmonitor/os/launch.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::test {
namespace {

os::Descriptor capture_file() {
  return os::Descriptor::checked(::memfd_create("output", MFD_CLOEXEC), "memfd");
}

std::string contents(const os::Descriptor& file) {
  std::ostringstream text;
  text << std::ifstream("/proc/self/fd/" + std::to_string(file.get())).rdbuf();
  return text.str();
}

}  // namespace

Process::Process(const std::vector<std::string>& command) : out_(capture_file()), err_(capture_file()) {
  pid_ = os::spawn(os::find_program(command.at(0).c_str()), command,
                   {{out_.get(), STDOUT_FILENO}, {err_.get(), STDERR_FILENO}}, command[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Process::out_so_far() const { return contents(out_); }

Outcome Process::wait() {
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(out_), contents(err_)};
}

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

void halt(pid_t pid) {
  ::kill(pid, SIGSTOP);
  const auto is_halted = [](const std::filesystem::path& thread) {
    return os::condition_of(std::stoll(thread.filename())) != os::Condition::running;
  };
  const std::string threads = "/proc/" + std::to_string(pid) + "/task";
  if (!eventually(
          [&] { return std::ranges::all_of(std::filesystem::directory_iterator(threads), is_halted); }))
    throw std::runtime_error("process " + std::to_string(pid) + " does not stop");
}

}  // namespace monitor::test
