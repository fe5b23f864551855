#include "daemon/history/retention.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "daemon/history/database.hpp"
#include "daemon/history/tree.hpp"

namespace monitor::history {
namespace {

// The shares of the budget. What is left of it is for the room that SQLite's pages waste.
constexpr double kRecentDetail = 1.0 / 4;
constexpr double kAlertDetail = 1.0 / 8;
constexpr double kSampleDetail = 1.0 / 16;
constexpr double kTree = 1.0 / 2;
constexpr double kAlertTree = 1.0 / 16;  // a part of kTree

double share_of(std::uint64_t bytes, std::uint64_t budget_bytes) {
  return static_cast<double>(bytes) / static_cast<double>(budget_bytes);
}

std::uint64_t bytes_in(Database& database, const std::string& tier) {
  Statement sum(database, "SELECT sum(bytes) FROM retention WHERE tier = ?");
  sum.with(tier).executeStep();
  return sum.count(0);
}

// How much of the room for alerts may be filled to keep these steps; 0 with no alert near them. Lesser alerts
// leave room for worse ones that come later.
double claim_of(Database& database, std::uint64_t first_sequence, std::uint64_t last_sequence,
                std::uint64_t steps_around) {
  Statement& claim = database.prepared(
      "SELECT max(CASE severity WHEN 'info' THEN 0.25 WHEN 'warning' THEN 0.75 ELSE 1 END) FROM alerts "
      "WHERE sequence BETWEEN ?1 - ?3 AND ?2 + ?3");
  claim.with(first_sequence, last_sequence, steps_around).executeStep();
  const double share = claim.getColumn(0).getDouble();
  claim.reset();
  return share;
}

struct NodeRow {
  std::uint64_t id;
  std::size_t level;
  std::uint64_t first_sequence;
  std::uint64_t last_sequence;
  std::uint64_t bytes;
};

// Of those that begin from `first_sequence` to `last_sequence`.
std::optional<NodeRow> oldest_node(Database& database, const std::string& tier, std::size_t level,
                                   std::uint64_t first_sequence, std::uint64_t last_sequence) {
  Statement& row = database.prepared(
      "SELECT id, first_sequence, last_sequence, bytes FROM nodes WHERE tier = ? AND level = ? "
      "AND first_sequence BETWEEN ? AND ? ORDER BY first_sequence LIMIT 1");
  if (!row.with(tier, level, first_sequence, last_sequence).executeStep()) return std::nullopt;
  const NodeRow node{row.count(0), level, row.count(1), row.count(2), row.count(3)};
  row.reset();
  return node;
}

std::optional<NodeRow> oldest_child(Database& database, const std::string& tier, const NodeRow& node) {
  if (node.level == 0) return std::nullopt;
  return oldest_node(database, tier, node.level - 1, node.first_sequence, node.last_sequence);
}

}  // namespace

DetailRetention::DetailRetention(Database& database, std::uint64_t budget_bytes)
    : budget_bytes_(budget_bytes),
      recent_bytes_(bytes_in(database, "recent")),
      alert_bytes_(bytes_in(database, "alert")),
      sample_bytes_(bytes_in(database, "sample")),
      sample_stride_(
          std::max<std::int64_t>(1, database.execAndGet("SELECT sample_stride FROM run").getInt64())) {}

void DetailRetention::admit(Database& database, std::uint64_t block_bytes) {
  recent_bytes_ += block_bytes;
  while (share_of(recent_bytes_, budget_bytes_) > kRecentDetail && retire_oldest(database)) {
    while (share_of(sample_bytes_, budget_bytes_) > kSampleDetail) halve_sample(database);
  }
}

// The newest block stays whatever its size, so the latest step can always be shown.
bool DetailRetention::retire_oldest(Database& database) {
  Statement& oldest = database.prepared(
      "SELECT ordinal, first_sequence, last_sequence, bytes FROM retention WHERE tier = 'recent' "
      "AND ordinal < (SELECT max(ordinal) FROM retention) ORDER BY ordinal LIMIT 1");
  if (!oldest.with().executeStep()) return false;
  const std::uint64_t ordinal = oldest.count(0);
  const std::uint64_t bytes = oldest.count(3);
  const double claim = claim_of(database, oldest.count(1), oldest.count(2), kStepsAroundAlert);
  oldest.reset();
  recent_bytes_ -= bytes;
  if (share_of(alert_bytes_ + bytes, budget_bytes_) <= claim * kAlertDetail) {
    database.change("UPDATE retention SET tier = 'alert' WHERE ordinal = ?", ordinal);
    alert_bytes_ += bytes;
  } else if (ordinal % sample_stride_ == 0) {
    database.change("UPDATE retention SET tier = 'sample' WHERE ordinal = ?", ordinal);
    sample_bytes_ += bytes;
  } else {
    database.change("DELETE FROM retention WHERE ordinal = ?", ordinal);
  }
  return true;
}

void DetailRetention::halve_sample(Database& database) {
  sample_stride_ *= 2;
  database.change("UPDATE run SET sample_stride = ?", sample_stride_);
  database.change("DELETE FROM retention WHERE tier = 'sample' AND ordinal % ? != 0", sample_stride_);
  sample_bytes_ = bytes_in(database, "sample");
}

TreeRetention::TreeRetention(Database& database, std::uint64_t budget_bytes) : budget_bytes_(budget_bytes) {
  Statement row(database, "SELECT tier, level, sum(bytes) FROM nodes WHERE tier != 'open' GROUP BY 1, 2");
  while (row.executeStep()) {
    if (row.text(0) == "alert") {
      alert_bytes_ += row.count(2);
    } else {
      admit(row.count(1) % (1 << kLevelBits), row.count(2));
    }
  }
}

void TreeRetention::admit(std::size_t level, std::uint64_t node_bytes) {
  recent_bytes_.resize(std::max(recent_bytes_.size(), level + 1));
  recent_bytes_[level] += node_bytes;
}

void TreeRetention::make_room(Database& database) {
  for (;;) {
    const std::uint64_t recent_bytes = std::reduce(recent_bytes_.begin(), recent_bytes_.end());
    if (recent_bytes == 0 || share_of(recent_bytes + alert_bytes_, budget_bytes_) <= kTree) return;
    retire_oldest(database, std::ranges::max_element(recent_bytes_) - recent_bytes_.begin());
  }
}

// A node can be reached only through its parent, so it goes before that does.
void TreeRetention::retire_oldest(Database& database, std::size_t level) {
  const auto oldest = oldest_node(database, "recent", level, 0, std::numeric_limits<std::int64_t>::max());
  if (!oldest) throw std::runtime_error("the sizes of its nodes do not add up");
  NodeRow node = *oldest;
  while (const auto child = oldest_child(database, "recent", node)) node = *child;
  recent_bytes_[node.level] -= node.bytes;
  const bool stays = node.level > 0 ? oldest_child(database, "alert", node).has_value()
                                    : share_of(alert_bytes_ + node.bytes, budget_bytes_) <=
                                          kAlertTree * claim_of(database, node.first_sequence,
                                                                node.last_sequence, kStepsAroundAlert);
  if (stays) {
    database.change("UPDATE nodes SET tier = 'alert' WHERE id = ?", node.id);
    alert_bytes_ += node.bytes;
  } else {
    database.change("DELETE FROM nodes WHERE id = ?", node.id);
    database.change("DELETE FROM parts WHERE id >= ? AND id < ?", part_id(node.id, 0),
                    part_id(node.id + 1, 0));
  }
}

void shrink(const std::filesystem::path& file, std::uint64_t budget_bytes, const std::stop_token& stop) {
  Database database(file);
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  database.upgrade();
  database.exec(
      "UPDATE retention SET tier = 'recent'; UPDATE nodes SET tier = 'recent' WHERE tier = 'alert'");
  DetailRetention(database, budget_bytes).admit(database, 0);
  TreeRetention(database, budget_bytes).make_room(database);
  transaction.commit();

  // A few megabytes at a time, with a pause that lets readers in.
  const auto free_pages = [&] { return database.execAndGet("PRAGMA freelist_count").getInt64(); };
  for (auto left = free_pages(); left > 0 && !stop.stop_requested();) {
    database.exec("PRAGMA incremental_vacuum(512)");
    const auto before = std::exchange(left, free_pages());
    if (left >= before) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace monitor::history
