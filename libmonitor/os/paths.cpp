#include "libmonitor/os/paths.hpp"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <boost/hash2/fnv1a.hpp>
#include <cstdlib>
#include <format>
#include <stdexcept>

#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/home.hpp"

namespace monitor::os {
namespace fs = std::filesystem;
namespace {

fs::path default_history() {
  if (auto chosen = environment("MONITOR_DIR"); !chosen.empty()) return chosen;
  if (const fs::path state = environment("XDG_STATE_HOME"); state.is_absolute()) return state / "libmonitor";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".local/state/libmonitor";
  throw std::runtime_error("there is no place for the history: set MONITOR_DIR or HOME");
}

// One that others can only look into holds nothing of theirs, and is closed to them again.
void make_private_directory(const fs::path& path) {
  constexpr const char* kOtherPlace = "set MONITOR_RUNTIME_DIR to another local folder";
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw std::runtime_error(std::format("cannot create {}: {}; {}", path.string(),
                                         std::generic_category().message(errno), kOtherPlace));
  }
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) throw_errno("cannot inspect " + path.string());
  if (status.st_uid != ::geteuid()) {
    throw std::runtime_error(std::format("{} belongs to user {}: have it removed, or {}", path.string(),
                                         status.st_uid, kOtherPlace));
  }
  if (!S_ISDIR(status.st_mode) || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw std::runtime_error(path.string() + " is not a directory private to this user: remove it");
  if ((status.st_mode & ACCESSPERMS) != S_IRWXU && ::chmod(path.c_str(), S_IRWXU) != 0)
    throw_errno("cannot make " + path.string() + " private");
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_disabled() {
  const std::string value = environment("MONITOR_DISABLE");
  return std::ranges::none_of(std::array{"", "0", "false", "no", "off"},
                              [&](const char* word) { return ::strcasecmp(word, value.c_str()) == 0; });
}

Paths Paths::resolve(const fs::path& directory) {
  const fs::path given = full_path(directory.empty() ? default_history() : directory);
  std::error_code failure;  // whoever uses the folder meets it again, and may find it gone
  fs::path history = fs::weakly_canonical(given, failure);
  if (failure) history = given.lexically_normal();
  if (!history.has_filename()) history = history.parent_path();

  // Not XDG_RUNTIME_DIR or TMPDIR: a batch job and a login shell disagree on those, and must meet here.
  boost::hash2::fnv1a_64 hash;
  hash.update(history.c_str(), history.native().size());
  const fs::path chosen = environment("MONITOR_RUNTIME_DIR");
  if (!chosen.empty() && !chosen.is_absolute())
    throw std::runtime_error("MONITOR_RUNTIME_DIR must be an absolute path, not " + chosen.string());
  return {history, (chosen.empty() ? "/tmp" : chosen) /
                       std::format("libmonitor-{}/{:016x}", ::geteuid(), hash.result())};
}

void Paths::prepare_runtime() const {
  make_private_directory(runtime.parent_path());
  make_private_directory(runtime);
}

}  // namespace monitor::os
