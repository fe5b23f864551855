#include "daemon/history/failure.hpp"

#include <SQLiteCpp/Exception.h>
#include <sqlite3.h>
#include <unistd.h>

#include "kernels/core/formatted.hpp"
#include "libmonitor/os/folder.hpp"

namespace monitor::history {
namespace fs = std::filesystem;
namespace {

int sqlite_code_of(const std::exception& error) {
  const auto* failure = dynamic_cast<const SQLite::Exception*>(&error);
  return failure != nullptr ? failure->getErrorCode() & 0xFF : SQLITE_OK;
}

// Whether the file's content is at fault, so that waiting would never help.
bool is_damage(const std::exception& error) {
  if (const int code = sqlite_code_of(error); code != SQLITE_OK) {
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
           code == SQLITE_CONSTRAINT;
  }
  return dynamic_cast<const std::system_error*>(&error) == nullptr &&
         dynamic_cast<const std::bad_alloc*>(&error) == nullptr;
}

std::string cause_of(const fs::path& file, const std::exception& error) {
  if (const auto* failure = dynamic_cast<const std::system_error*>(&error)) return failure->code().message();
  if (sqlite_code_of(error) == SQLITE_FULL) return std::generic_category().message(ENOSPC);
  if (::access(file.c_str(), W_OK) != 0) return std::generic_category().message(errno);
  const auto failure = os::try_writing_in(file.parent_path());
  return failure ? failure->cause.message() : error.what();
}

// Returns its new name. Only a few times, so that a failure which every new file meets cannot fill the disk.
std::optional<std::string> set_aside(const fs::path& file) {
  constexpr int kMostKept = 8;
  for (int number = 1; number <= kMostKept; ++number) {
    const fs::path aside = formatted("{}.damaged-{}", file.string(), number);
    std::error_code failure;
    if (fs::exists(aside, failure)) continue;
    fs::rename(file, aside, failure);
    if (failure) break;
    fs::rename(fs::path(file) += "-journal", fs::path(aside) += "-journal", failure);
    return aside.filename();
  }
  return std::nullopt;
}

}  // namespace

void fail_to_write(const fs::path& file, const std::exception& error) {
  if (const auto aside = is_damage(error) ? set_aside(file) : std::nullopt)
    throw std::runtime_error(
        formatted("{} is damaged ({}), and is kept as {}", file.string(), error.what(), *aside));
  throw std::runtime_error(formatted("cannot write {}: {}", file.string(), cause_of(file, error)));
}

}  // namespace monitor::history
