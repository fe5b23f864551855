// Where a command's bytes go: standard output, or a file that appears only once it is whole.
#pragma once

#include <filesystem>
#include <string>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::cli {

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
    }
    file_ = os::Descriptor::checked(
        ::open((is_special ? path : partial_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
        "cannot write " + name_);
  }

  ~Output() {
    if (!partial_.empty()) ::unlink(partial_.c_str());
  }

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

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
  os::Descriptor file_;
  std::string buffer_;
};

}  // namespace monitor::cli
