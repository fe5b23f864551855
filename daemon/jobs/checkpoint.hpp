// What lets a daemon go on with a merged file. Both can be made again from the ranks' files.
#pragma once

#include <filesystem>

#include "daemon/jobs/aligner.hpp"

namespace monitor::daemon {

struct Checkpoint {
  std::string owner;             // the machine that writes the file
  std::string stem;              // of both files' names
  std::uint64_t generation = 0;  // rises when the file is made anew, which its readers need not notice
  bool is_node = false;
  bool has_concluded = false;  // the rules have heard how the job ended
  bool has_missed = false;
  std::int32_t attempt = 0;
  std::uint64_t sequence = 0;
  StepKey last;
  std::vector<Cursor> cursors;
  std::uint64_t warnings = 0;  // for listing runs without opening the file
  std::uint64_t criticals = 0;

  // For a new merged file of this machine's, named after one of its ranks.
  static Checkpoint begin(const std::string& id, bool is_node);

  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool names(const std::string& id) const;
  [[nodiscard]] std::filesystem::path merged_file(const std::filesystem::path& folder) const;

  void save(const std::filesystem::path& folder) const;
  void remove(const std::filesystem::path& folder) const;

  // Our own copy of what another machine has merged.
  [[nodiscard]] Checkpoint copy(const std::filesystem::path& folder, const std::string& id) const;
};

// Those that can be read.
std::vector<Checkpoint> checkpoints_in(const std::filesystem::path& folder);

}  // namespace monitor::daemon
