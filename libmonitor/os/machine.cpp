#include "libmonitor/os/machine.hpp"

#include <sys/utsname.h>

#include <array>
#include <boost/hash2/fnv1a.hpp>
#include <charconv>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::os {
namespace {

// A process's line of proc_pid_stat(5), whose numbers the fields go by.
class ProcessStatus {
 public:
  static constexpr int kState = 3;
  static constexpr int kFlags = 9;
  static constexpr int kStartTime = 22;

  explicit ProcessStatus(std::int64_t pid) {
    std::snprintf(text_.data(), text_.size(), "/proc/%lld/stat", static_cast<long long>(pid));
    const Descriptor file(::open(text_.data(), O_RDONLY | O_CLOEXEC));
    const auto got = file ? ::read(file.get(), text_.data(), text_.size()) : -1;
    is_missing_ = got < 0 && (errno == ENOENT || errno == ESRCH);
    bytes_ = got < 0 ? 0 : got;
  }

  [[nodiscard]] bool is_missing() const { return is_missing_; }

  [[nodiscard]] std::string_view field(int place) const {
    std::string_view rest(text_.data(), bytes_);
    rest.remove_prefix(rest.rfind(')') + 1);  // the name before it may hold anything
    for (int passed = kState; passed <= place; ++passed) rest.remove_prefix(rest.find(' ') + 1);
    return rest.substr(0, rest.find(' '));
  }

  [[nodiscard]] std::optional<std::int64_t> number(int place) const {
    const std::string_view digits = field(place);
    std::int64_t value = 0;
    const bool is_read = std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
    return is_read ? std::optional(value) : std::nullopt;
  }

 private:
  std::array<char, 1024> text_{};
  std::size_t bytes_ = 0;
  bool is_missing_ = false;
};

constexpr int kTickBits = 36;  // 21 years

// Names this boot and this PID namespace, in the bits above a birth's ticks.
std::int64_t process_space() {
  static const std::int64_t space = [] {
    std::string name;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> name;
    std::error_code ignored;
    name += std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
    boost::hash2::fnv1a_32 hash;
    hash.update(name.data(), name.size());
    return std::int64_t{hash.result() >> (kTickBits - 31)};
  }();
  return space;
}

}  // namespace

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::optional<std::int64_t> process_birth(std::int64_t pid) {
  const ProcessStatus status(pid);
  const auto ticks = status.number(ProcessStatus::kStartTime);
  if (!ticks || status.field(ProcessStatus::kState) == "Z") return std::nullopt;
  return process_space() << kTickBits | (*ticks & ((std::int64_t{1} << kTickBits) - 1));
}

bool was_born_here(std::int64_t birth) { return birth >> kTickBits == process_space(); }

Condition condition_of(std::int64_t pid) noexcept {
  constexpr std::int64_t kExiting = 4;  // PF_EXITING: closing a CUDA context keeps a process here for a while
  const ProcessStatus status(pid);
  if (status.is_missing() || (status.number(ProcessStatus::kFlags).value_or(0) & kExiting) != 0) {
    return Condition::gone;
  }
  return status.field(ProcessStatus::kState) == "T" ? Condition::stopped : Condition::running;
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
