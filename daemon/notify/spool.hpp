// The outbox's letters as files in the runtime folder, from which the next daemon sends what this one could
// not. A file names its receiver only by a hash, since a webhook's URL is a secret.
#pragma once

#include <filesystem>

#include "daemon/notify/notice.hpp"

namespace monitor::daemon::notify {

struct Spooled {
  Notice notice;
  std::uint64_t receiver = 0;
  std::int64_t expires_ns = 0;
  std::filesystem::path file;
};

std::uint64_t fingerprint(const Receiver& receiver);

// Returns the file. A failure to write it costs only the letter's second chance, and is ignored.
std::filesystem::path spool(const std::filesystem::path& runtime, const Receiver& receiver,
                            const Notice& notice);

// Oldest first. Files that cannot be read are removed.
std::vector<Spooled> read_spool(const std::filesystem::path& runtime);

}  // namespace monitor::daemon::notify
