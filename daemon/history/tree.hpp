// The tree of digests, from which any range of steps can be drawn at any zoom in a bounded time.
//
//   level 1    [ 0-7 | 8-15 | ... | 56-63 ]       [ 64-71 | 72-79 ]  open
//   level 0      thinned     [ 56 | 57 | ... | 63 ]  ...  [ 72 | ... | 79 ]  [ 80 | 81 ]  open
//
// A node holds about eight digests: of single steps at level 0, and above that of whole nodes of the level
// below. Each level has one open node, and those are the roots. Retention deletes old nodes of the lower
// levels, whose extremes live on in the level above.
#pragma once

#include <map>

#include "daemon/history/digest.hpp"
#include "libmonitor/model/metrics.hpp"

namespace monitor::history {

class Database;

inline constexpr int kLevelBits = 5;
inline constexpr int kPartBits = 13;

// The keys of the tables `nodes` and `parts`.
constexpr std::uint64_t node_id(std::uint64_t first_sequence, std::size_t level) {
  return first_sequence << kLevelBits | level;
}
constexpr std::uint64_t part_id(std::uint64_t node, std::size_t part) { return node << kPartBits | part; }

// Grows the tree as steps arrive. Only add() and store() do work; neither forgets what is not yet stored.
class TreeWriter {
 public:
  struct ClosedNode {
    std::size_t level;
    std::uint64_t bytes;
  };

  TreeWriter() = default;
  explicit TreeWriter(Database& database);  // takes up the open nodes; belongs inside a transaction

  void add(const model::StepRecord& record);  // one with detail

  std::vector<ClosedNode> store(Database& database) const;
  void note_committed();

 private:
  using Name = std::pair<std::string, model::TensorKind>;

  struct Node {
    std::size_t level = 0;
    std::vector<Stretch> entries;
    std::vector<std::string> parts;
  };

  struct OpenNode {
    Node node;
    Digest whole;
    bool is_stored = true;

    void append(const Digest& entry);
    [[nodiscard]] bool ends_before(std::int64_t step) const;
  };

  void load_names(Database& database);
  void load_open_nodes(Database& database);
  void find_keys(const std::shared_ptr<const model::Schema>& schema);
  void digest(const model::StepRecord& record);
  OpenNode& open_at(std::size_t level);
  static std::uint64_t store_node(Database& database, const Node& node, const char* tier);

  std::vector<const model::TensorMetric*> metrics_;  // by part; null for one that only a newer release knows
  std::map<Name, std::size_t> keys_;
  std::vector<std::pair<std::size_t, Name>> new_keys_;
  std::shared_ptr<const model::Schema> schema_;
  std::vector<std::optional<std::size_t>> schema_keys_;
  std::size_t most_tensors_ = 0;
  Unscaling as_stored_{1};
  Unscaling unscaled_{1};
  Digest step_;  // kept for its capacity
  std::vector<OpenNode> open_;
  std::vector<Node> closed_;
};

}  // namespace monitor::history
