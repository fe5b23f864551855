#include "daemon/history/retention.hpp"

#include "daemon/history/database.hpp"

namespace monitor::history {
namespace {

std::uint64_t bytes_in(Database& database, const std::string& tier) {
  Statement sum(database, "SELECT sum(bytes) FROM retention WHERE tier = ?");
  sum.with(tier).executeStep();
  return sum.count(0);
}

bool is_near_alert(Database& database, std::int64_t first_sequence, std::int64_t last_sequence) {
  return Statement(database, "SELECT 1 FROM alerts WHERE sequence BETWEEN ?1 - ?3 AND ?2 + ?3")
      .with(first_sequence, last_sequence, Retention::kStepsAroundAlert)
      .executeStep();
}

}  // namespace

Retention::Retention(Database& database, std::uint64_t budget_bytes)
    : budget_bytes_(budget_bytes),
      recent_bytes_(bytes_in(database, "recent")),
      alert_bytes_(bytes_in(database, "alert")),
      sample_bytes_(bytes_in(database, "sample")),
      sample_stride_(
          std::max<std::int64_t>(1, database.execAndGet("SELECT sample_stride FROM run").getInt64())) {}

void Retention::admit(Database& database, std::uint64_t block_bytes) {
  recent_bytes_ += block_bytes;
  while (recent_bytes_ > budget_bytes_ / 2 && retire_oldest(database)) {
    while (sample_bytes_ > budget_bytes_ / 4) halve_sample(database);
  }
}

// The newest block stays whatever its size, so the latest step can always be shown.
bool Retention::retire_oldest(Database& database) {
  Statement oldest(
      database,
      "SELECT ordinal, first_sequence, last_sequence, bytes FROM retention WHERE tier = 'recent' "
      "AND ordinal < (SELECT max(ordinal) FROM retention) ORDER BY ordinal LIMIT 1");
  if (!oldest.executeStep()) return false;
  const std::uint64_t ordinal = oldest.count(0);
  const std::uint64_t bytes = oldest.count(3);
  recent_bytes_ -= bytes;
  if (alert_bytes_ + bytes <= budget_bytes_ / 4 &&
      is_near_alert(database, oldest.integer(1), oldest.integer(2))) {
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

void Retention::halve_sample(Database& database) {
  sample_stride_ *= 2;
  database.change("UPDATE run SET sample_stride = ?", sample_stride_);
  database.change("DELETE FROM retention WHERE tier = 'sample' AND ordinal % ? != 0", sample_stride_);
  sample_bytes_ = bytes_in(database, "sample");
}

}  // namespace monitor::history
