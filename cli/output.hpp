// Where a command's bytes go: standard output, or a file that appears only once it is whole.
#pragma once

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::cli {

// Removes a file when this object or this process ends, even by SIGKILL. A child process waits for that,
// since NFS has no unnamed files.
class Janitor {
 public:
  explicit Janitor(std::filesystem::path file) : file_(std::move(file)) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    const os::Descriptor childs_end(ends[0]);
    lifeline_ = os::Descriptor(ends[1]);
    child_ = ::fork();
    if (child_ > 0) ::setpgid(child_, child_);  // out of reach of Ctrl-C, before there is a file
    if (child_ != 0) return;
    lifeline_ = {};
    for (char nothing = 0; ::read(childs_end.get(), &nothing, 1) < 0 && errno == EINTR;) {
    }
    ::unlink(file_.c_str());
    std::_Exit(EXIT_SUCCESS);
  }

  ~Janitor() {
    ::unlink(file_.c_str());
    if (child_ <= 0) return;
    ::kill(child_, SIGKILL);
    ::waitpid(child_, nullptr, 0);
  }

  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;

 private:
  std::filesystem::path file_;
  os::Descriptor lifeline_;
  pid_t child_ = 0;
};

class Output {
 public:
  // An empty path and "-" are standard output.
  explicit Output(const std::filesystem::path& path) {
    if (path.empty() || path == "-") return;
    name_ = path.string();
    const bool is_special = std::filesystem::exists(path) && !std::filesystem::is_regular_file(path);
    if (!is_special) {
      target_ = std::filesystem::weakly_canonical(path);
      // TensorBoard would read a partial file that had its target's name in its own.
      partial_ = target_.parent_path() / (".monitorctl-" + std::to_string(::getpid()));
      janitor_.emplace(partial_);
    }
    file_ = os::Descriptor::checked(
        ::open((is_special ? path : partial_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
        "cannot write " + name_);
  }

  [[nodiscard]] bool is_terminal() const { return ::isatty(descriptor()) != 0; }

  void write(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() >= kBufferBytes) flush();
  }

  void finish() {
    flush();
    if (!partial_.empty()) std::filesystem::rename(partial_, target_);
  }

 private:
  static constexpr std::size_t kBufferBytes = 1 << 18;

  [[nodiscard]] int descriptor() const { return file_ ? file_.get() : STDOUT_FILENO; }

  void flush() {
    for (std::string_view rest = buffer_; !rest.empty();) {
      const auto written = ::write(descriptor(), rest.data(), rest.size());
      if (written < 0) os::throw_errno("cannot write " + name_);
      rest.remove_prefix(written);
    }
    buffer_.clear();
  }

  std::string name_ = "the output";
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::optional<Janitor> janitor_;
  os::Descriptor file_;
  std::string buffer_;
};

}  // namespace monitor::cli
