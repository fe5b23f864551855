#include "daemon/jobs/checkpoint.hpp"

#include <algorithm>
#include <boost/hash2/fnv1a.hpp>
#include <fstream>

#include "daemon/history/bytes.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;

void fields(auto& io, history::Is<StepKey> auto& k) { io(k.round, k.step); }

void fields(auto& io, history::Is<Cursor> auto& c) { io(c.id, c.rank, c.sequence, c.key); }

void fields(auto& io, history::Is<Checkpoint> auto& c) {
  io(c.owner, c.generation, c.is_node, c.has_concluded, c.has_missed, c.attempt, c.sequence, c.last,
     c.cursors, c.warnings, c.criticals);
}

namespace {

constexpr const char* kExtension = ".checkpoint";

std::string contents_of(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator(stream), {}};
}

// Containers on different machines may have one host name.
const std::string& this_machine() {
  static const std::string tag = [] {
    const std::string text = os::host_name() + contents_of("/proc/sys/kernel/random/boot_id");
    boost::hash2::fnv1a_64 hash;
    hash.update(text.data(), text.size());
    return formatted("{:016x}", hash.result());
  }();
  return tag;
}

}  // namespace

Checkpoint Checkpoint::begin(const std::string& id, bool is_node) {
  if (id.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw std::runtime_error("a rank's id is damaged");
  return {.owner = this_machine(),
          .stem = formatted("{}-{}-{}", id, is_node ? "node" : "job", this_machine()),
          .is_node = is_node};
}

bool Checkpoint::is_ours() const { return owner == this_machine(); }

bool Checkpoint::names(const std::string& id) const {
  return std::ranges::contains(cursors, id, &Cursor::id);
}

fs::path Checkpoint::merged_file(const fs::path& folder) const {
  return folder / formatted("{}-{}.db", stem, generation);
}

void Checkpoint::save(const fs::path& folder) const {
  std::string bytes;
  history::Encoder{bytes}(*this);
  const fs::path draft = folder / (stem + ".draft");
  const fs::path file = folder / (stem + kExtension);
  if (std::ofstream(draft, std::ios::binary) << bytes << std::flush) return fs::rename(draft, file);
  const std::error_code cause(errno, std::generic_category());
  // A job that is merged already can be read from a full or read-only disk.
  if (contents_of(file) != bytes) throw std::system_error(cause, "cannot write " + draft.string());
}

void Checkpoint::remove(const fs::path& folder) const {
  fs::remove(folder / (stem + kExtension));
  fs::remove(merged_file(folder));
  fs::remove(merged_file(folder) += "-journal");
}

Checkpoint Checkpoint::copy(const fs::path& folder, const std::string& id) const {
  Checkpoint ours = *this;
  ours.owner = this_machine();
  ours.stem = begin(id, false).stem;
  ours.is_node = false;
  for (const char* suffix : {"", "-journal"}) {
    std::error_code missing;  // a file that does not fit its checkpoint is made anew
    fs::copy_file(merged_file(folder) += suffix, ours.merged_file(folder) += suffix,
                  fs::copy_options::overwrite_existing, missing);
  }
  return ours;
}

std::vector<Checkpoint> checkpoints_in(const fs::path& folder) {
  std::vector<Checkpoint> found;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().extension() != kExtension) continue;
    try {
      found.push_back(history::Decoder(contents_of(entry.path())).next<Checkpoint>());
      found.back().stem = entry.path().stem();
    } catch (const std::exception&) {
      continue;  // cut short by a crash of its machine
    }
  }
  return found;
}

}  // namespace monitor::daemon
