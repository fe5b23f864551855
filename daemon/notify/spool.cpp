#include "daemon/notify/spool.hpp"

#include <algorithm>
#include <atomic>
#include <boost/hash2/fnv1a.hpp>
#include <boost/hash2/hash_append.hpp>
#include <fstream>
#include <iomanip>

#include "kernels/core/formatted.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/query/json.hpp"
#include "libmonitor/query/run_info.hpp"

namespace monitor::daemon::notify {
namespace fs = std::filesystem;
namespace {

constexpr const char* kExtension = ".letter";

Spooled read_letter(const fs::path& file) {
  Spooled letter{.file = file};
  std::string run;
  std::string alert;
  std::ifstream(file) >> letter.receiver >> letter.expires_ns >> std::quoted(letter.notice.config) >>
      std::quoted(run) >> std::quoted(alert);
  letter.notice.run = query::info_of(query::from_stored_json<query::RunRow>(run));
  letter.notice.alert = query::from_stored_json<model::Alert>(alert);
  return letter;
}

}  // namespace

std::uint64_t fingerprint(const Receiver& receiver) {
  boost::hash2::fnv1a_64 hash;
  boost::hash2::hash_append(hash, {}, std::tie(receiver.url, receiver.command, receiver.format));
  return hash.result();
}

fs::path spool(const fs::path& runtime, const Receiver& receiver, const Notice& notice) {
  static std::atomic<std::uint64_t> letters = 0;
  const std::int64_t now_ns = os::wall_time_ns();
  fs::path file = runtime / formatted("{}-{}{}", now_ns, ++letters, kExtension);
  std::ofstream(file) << fingerprint(receiver) << ' '
                      << now_ns + std::chrono::nanoseconds(receiver.retry_for).count() << ' '
                      << std::quoted(notice.config) << '\n'
                      << std::quoted(query::to_json(query::first_row_of(notice.run))) << '\n'
                      << std::quoted(query::to_json(notice.alert)) << '\n';
  return file;
}

std::vector<Spooled> read_spool(const fs::path& runtime) {
  std::vector<Spooled> letters;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(runtime, ignored)) {
    try {
      if (entry.path().extension() == kExtension) letters.push_back(read_letter(entry));
    } catch (const std::exception&) {
      fs::remove(entry, ignored);
    }
  }
  std::ranges::sort(letters, {}, &Spooled::file);
  return letters;
}

}  // namespace monitor::daemon::notify
