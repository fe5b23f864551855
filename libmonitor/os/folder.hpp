// Folders that fill up, turn read-only or are cleaned out.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

namespace monitor::os {

struct WriteFailure {
  const char* deed;  // "create a file", "write" or "lock a file"
  std::error_code cause;
};

// Does what SQLite will, and leaves nothing: permission bits say nothing of quotas, read-only mounts or
// locks.
std::optional<WriteFailure> try_writing_in(const std::filesystem::path& folder);

// A file that this process has made, and that another may since have deleted or replaced.
class OwnFile {
 public:
  explicit OwnFile(std::filesystem::path path) : path_(std::move(path)), identity_(identity()) {}
  ~OwnFile();  // deletes it, and never a successor
  OwnFile(const OwnFile&) = delete;
  OwnFile& operator=(const OwnFile&) = delete;

  [[nodiscard]] bool is_there() const { return identity_ && identity() == identity_; }

 private:
  [[nodiscard]] std::optional<std::pair<dev_t, ino_t>> identity() const;

  const std::filesystem::path path_;
  const std::optional<std::pair<dev_t, ino_t>> identity_;
};

}  // namespace monitor::os
