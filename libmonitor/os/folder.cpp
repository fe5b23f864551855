#include "libmonitor/os/folder.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <string>

#include "libmonitor/os/descriptor.hpp"

namespace monitor::os {

std::optional<WriteFailure> try_writing_in(const std::filesystem::path& folder) {
  constexpr std::size_t kTrialBytes = 128 << 10;  // about what a run's empty tables take
  const auto failure = [](const char* deed) { return WriteFailure{deed, {errno, std::generic_category()}}; };
  std::string name = folder / ".trial-XXXXXX";
  const Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) return failure("create a file");
  ::unlink(name.c_str());
  for (std::string rest(kTrialBytes, 'x'); !rest.empty();) {
    const auto written = ::write(file.get(), rest.data(), rest.size());
    if (written < 0) return failure("write");
    rest.resize(rest.size() - written);
  }
  if (::fsync(file.get()) != 0) return failure("write");
  if (::lockf(file.get(), F_TLOCK, 0) != 0) return failure("lock a file");
  return std::nullopt;
}

OwnFile::~OwnFile() {
  if (is_there()) ::unlink(path_.c_str());
}

std::optional<std::pair<dev_t, ino_t>> OwnFile::identity() const {
  struct stat status{};
  if (::lstat(path_.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace monitor::os
