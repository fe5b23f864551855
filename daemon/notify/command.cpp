#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "daemon/notify/notice.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/launch.hpp"

namespace monitor::daemon::notify {
namespace {

constexpr std::chrono::milliseconds kPollInterval{10};

// A file and not a pipe, so that a command need not read it.
os::Descriptor file_holding(const std::string& text) {
  auto file = os::Descriptor::checked(::memfd_create("alert", MFD_CLOEXEC), "cannot hold the alert");
  if (::pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text))
    os::throw_errno("cannot hold the alert");
  return file;
}

std::vector<std::string> variables_for(const Notice& notice, const std::string& history) {
  const model::Alert& alert = notice.alert;
  return {"MONITOR_DIR=" + history,
          "MONITOR_RUN_ID=" + notice.run.id,
          "MONITOR_RUN_NAME=" + notice.run.name,
          formatted("MONITOR_RUN_PID={}", notice.run.pid),
          formatted("MONITOR_ALERT_STEP={}", alert.step),
          "MONITOR_ALERT_RULE=" + alert.rule,
          formatted("MONITOR_ALERT_SEVERITY={}", name_of(alert.severity)),
          "MONITOR_ALERT_TENSOR=" + alert.tensor.value_or(""),
          "MONITOR_ALERT_TEXT=" + line_of(notice)};
}

std::optional<Setback> await(pid_t child, std::chrono::seconds timeout, const Abandon& abandon) {
  const auto deadline = os::Clock::now() + timeout;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (os::Clock::now() > deadline || abandon()) {
      ::kill(-child, SIGKILL);
      ::waitpid(child, nullptr, 0);
      return Setback{"it did not finish in time, and was killed"};
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  if (WIFSIGNALED(status)) return Setback{formatted("it died of signal {}", WTERMSIG(status))};
  if (WEXITSTATUS(status) != 0) return Setback{formatted("exit status {}", WEXITSTATUS(status))};
  return std::nullopt;
}

}  // namespace

std::optional<Setback> run_command(const Receiver& receiver, const Notice& notice, const std::string& history,
                                   const Abandon& abandon) try {
  const os::Descriptor input = file_holding(json_of(notice) + "\n");
  const pid_t child = os::spawn(receiver.command.front(), receiver.command,
                                {{input.get(), STDIN_FILENO}, {STDERR_FILENO, STDOUT_FILENO}}, "it",
                                {.variables = variables_for(notice, history), .apart = true});
  return await(child, receiver.timeout, abandon);
} catch (const std::system_error& error) {
  const std::error_code code = error.code();
  return Setback{error.what(),
                 code == std::errc::no_such_file_or_directory || code == std::errc::permission_denied};
}

}  // namespace monitor::daemon::notify
