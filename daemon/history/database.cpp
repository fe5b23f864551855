#include "daemon/history/database.hpp"

#include <sqlite3.h>

#include <format>

namespace monitor::history {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

constexpr const char* kTables = R"sql(
  CREATE TABLE run (id TEXT, name TEXT, job TEXT, attempt INT, rank INT, host TEXT, pid INT, command TEXT,
                    started_ns INT, process_birth INT, config TEXT, state TEXT, steps INT, gap_steps INT,
                    first_step INT, last_step INT, warnings INT, criticals INT, updated_ns INT,
                    heartbeat_ns INT, sample_stride INT DEFAULT 1, slurm_job TEXT, ending TEXT, error TEXT);
  CREATE TABLE steps (first_sequence INTEGER PRIMARY KEY, last_sequence INT, min_step INT, max_step INT,
                      data BLOB);
  CREATE INDEX steps_by_step ON steps (max_step, min_step, last_sequence);
  CREATE TABLE details (first_sequence INTEGER PRIMARY KEY, last_sequence INT, min_step INT, max_step INT,
                        data BLOB);
  CREATE TABLE retention (ordinal INTEGER PRIMARY KEY, first_sequence INT UNIQUE, last_sequence INT,
                          bytes INT, tier TEXT DEFAULT 'recent');
  CREATE INDEX retention_by_tier ON retention (tier);
  CREATE TRIGGER thin AFTER DELETE ON retention BEGIN
    DELETE FROM details WHERE first_sequence = old.first_sequence;
  END;
  CREATE TABLE buckets (shift INT, cell INT, data BLOB, PRIMARY KEY (shift, cell)) WITHOUT ROWID;
  CREATE TABLE alerts (sequence INT, step INT, rule TEXT, severity TEXT, tensor TEXT, value REAL,
                       message TEXT);
  CREATE INDEX alerts_by_sequence ON alerts (sequence);
  CREATE TABLE decisions (step INT, decision TEXT, scale_before REAL, scale_after REAL, tensor TEXT,
                          reason TEXT);
)sql";

// SQLite's own waits grow to 100 ms, the very period of a run's commits, and can meet the lock every time.
int wait_a_millisecond(void* /*context*/, int waits) {
  sqlite3_sleep(1);
  return waits < kBusyTimeoutMs ? 1 : 0;
}

}  // namespace

double Statement::real(int column) {
  return isColumnNull(column) ? std::numeric_limits<double>::quiet_NaN() : getColumn(column).getDouble();
}

std::optional<std::int64_t> Statement::optional_integer(int column) {
  return isColumnNull(column) ? std::nullopt : std::optional(integer(column));
}

std::optional<std::string> Statement::optional_text(int column) {
  return isColumnNull(column) ? std::nullopt : std::optional(text(column));
}

// The default rollback journal, since a write-ahead log needs memory that hosts cannot share over NFS.
// Readers too open for writing, to roll back what a killed daemon left half done.
Database::Database(const std::filesystem::path& file)
    : SQLite::Database(file.c_str(), SQLite::OPEN_READWRITE) {
  sqlite3_busy_handler(getHandle(), wait_a_millisecond, nullptr);
}

std::optional<Head> Database::read_head() {
  const int version = execAndGet("PRAGMA user_version").getInt();
  if (version == 0) return std::nullopt;
  if (version != kFormatVersion) {
    throw std::runtime_error(
        std::format("its format is version {}, and this monitord reads version {}", version, kFormatVersion));
  }
  Statement row(*this,
                "SELECT id, name, state, steps, gap_steps, first_step, last_step, warnings, criticals, job, "
                "attempt, rank, host, pid, command, started_ns, updated_ns, process_birth, heartbeat_ns, "
                "config, slurm_job, ending, error FROM run");
  if (!row.executeStep()) throw std::runtime_error("it describes no run");
  Head head{{row.text(0), row.text(1), row.named<query::RunState>(2), row.count(3), row.count(4),
             row.optional_integer(5), row.optional_integer(6), row.count(7), row.count(8), row.text(9),
             row.getColumn(10).getInt(), row.getColumn(11).getInt(), row.text(12), row.integer(13),
             row.text(14), row.integer(15), row.integer(16)},
            row.optional_integer(17),
            row.integer(18),
            row.text(19)};
  head.run.slurm_job = row.optional_text(20);
  if (!row.isColumnNull(21)) head.run.ending = row.named<query::Ending>(21);
  head.run.error = row.optional_text(22);
  return head;
}

void Database::create(const Head& head) {
  exec(kTables);
  exec(std::format("PRAGMA user_version = {}", kFormatVersion));
  const query::RunRow& run = head.run;
  change(
      "INSERT INTO run (id, name, job, attempt, rank, host, pid, command, started_ns, process_birth, config, "
      "slurm_job) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      run.id, run.name, run.job, run.attempt, run.rank, run.host, run.pid, run.command, run.started_ns,
      head.process_birth, head.config, run.slurm_job);
}

void Database::update_head(const Head& head) {
  const query::RunRow& run = head.run;
  change(
      "UPDATE run SET (state, steps, gap_steps, first_step, last_step, warnings, criticals, updated_ns, "
      "heartbeat_ns, ending, error) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      run.state, run.steps, run.gap_steps, run.first_step, run.last_step, run.warnings, run.criticals,
      run.updated_ns, head.heartbeat_ns, run.ending, run.error);
}

}  // namespace monitor::history
