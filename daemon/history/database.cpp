#include "daemon/history/database.hpp"

#include <sqlite3.h>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/bounds.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::history {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

// A column named `json` holds a row as readers get it, so a field that is added to one needs no migration.
constexpr std::array kMigrations{R"sql(
  CREATE TABLE run (json TEXT, resumes TEXT, process_birth INT, heartbeat_ns INT, sample_stride INT DEFAULT 1,
                    config TEXT);
  CREATE TABLE steps (first_sequence INTEGER PRIMARY KEY, last_sequence INT, min_step INT, max_step INT,
                      data BLOB);
  CREATE INDEX steps_by_step ON steps (max_step, min_step, last_sequence);
  CREATE TABLE buckets (shift INT, cell INT, data BLOB, PRIMARY KEY (shift, cell)) WITHOUT ROWID;
  CREATE TABLE alerts (sequence INT, severity TEXT, json TEXT);
  CREATE INDEX alerts_by_sequence ON alerts (sequence, severity);
  CREATE TABLE decisions (json TEXT);
  CREATE TABLE rule_state (id INTEGER PRIMARY KEY, data BLOB);

  CREATE TABLE details (first_sequence INTEGER PRIMARY KEY, last_sequence INT, min_step INT, max_step INT,
                        data BLOB);
  CREATE TABLE retention (ordinal INTEGER PRIMARY KEY, first_sequence INT UNIQUE, last_sequence INT,
                          bytes INT, tier TEXT DEFAULT 'recent');
  CREATE INDEX retention_by_tier ON retention (tier);
  CREATE TRIGGER thin AFTER DELETE ON retention BEGIN
    DELETE FROM details WHERE first_sequence = old.first_sequence;
  END;

  CREATE TABLE tensors (key INTEGER PRIMARY KEY, name TEXT, kind INT);
  CREATE TABLE metrics (part INTEGER PRIMARY KEY, name TEXT);
  CREATE TABLE nodes (id INTEGER PRIMARY KEY, level INT, first_sequence INT, last_sequence INT, bytes INT,
                      tier TEXT, entries BLOB);
  CREATE INDEX nodes_by_tier ON nodes (tier, level, first_sequence);
  CREATE TABLE parts (id INTEGER PRIMARY KEY, data BLOB);
)sql"};

// Listings sort and add these, so one damaged run would spoil them for all.
query::RunRow checked(query::RunRow run) {
  using namespace model;
  const bool is_valid = is_place_in_job(run.attempt, run.rank, run.world_size) && is_time(run.started_ns) &&
                        is_time(run.updated_ns) && std::max(run.steps, run.gap_steps) <= kMaxSequence &&
                        is_step(run.first_step.value_or(0)) && is_step(run.last_step.value_or(0));
  if (!is_valid) throw std::runtime_error("its description of the run is damaged");
  return run;
}

// SQLite's own waits grow to 100 ms, longer than between a run's commits, and can meet the lock every time.
int wait_a_millisecond(void* /*context*/, int waits) {
  sqlite3_sleep(1);
  return waits < kBusyTimeoutMs ? 1 : 0;
}

// The usual file system, except that it does not resolve links, which would make a route's path long again.
const char* literal_file_system() {
  static const char* const name = [] {
    static sqlite3_vfs system = *sqlite3_vfs_find(nullptr);
    system.zName = "unix-literal";
    system.xFullPathname = [](sqlite3_vfs*, const char* path, int room, char* full) {
      sqlite3_snprintf(room, full, "%s", path);
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&system, 0);
    return system.zName;
  }();
  return name;
}

}  // namespace

Route::Route(const std::filesystem::path& file) : path(file) {
  constexpr std::size_t kLongestPath = 480;  // which leaves room for the journal's suffix
  if (path.size() <= kLongestPath) return;
  folder = os::Descriptor::checked(::open(file.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                                   "cannot open " + path);
  path = formatted("/proc/self/fd/{}/{}", folder.get(), file.filename().string());
}

Migrations migrations() { return kMigrations; }

std::string_view Statement::blob(int column) {
  const SQLite::Column value = getColumn(column);
  const void* bytes = value.getBlob();
  return {static_cast<const char*>(bytes), static_cast<std::size_t>(value.getBytes())};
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
    : Route(file), SQLite::Database(path, SQLite::OPEN_READWRITE, 0, folder ? literal_file_system() : "") {
  sqlite3_busy_handler(getHandle(), wait_a_millisecond, nullptr);
  exec("PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");  // or a full /tmp would fail a commit
}

Statement& Database::prepared(std::string_view sql) {
  const auto known = prepared_.find(sql);
  if (known != prepared_.end()) return known->second;
  return prepared_.try_emplace(std::string(sql), *this, std::string(sql)).first->second;
}

std::size_t Database::version(Migrations known) {
  const int found = execAndGet("PRAGMA user_version").getInt();
  if (found < 0 || found > std::ssize(known)) {
    throw std::runtime_error(
        formatted("its format is version {}, and this monitord reads up to version {}: upgrade libmonitor",
                  found, known.size()));
  }
  return found;
}

void Database::upgrade(Migrations known) {
  for (std::size_t from = version(known); from < known.size(); ++from) {
    exec(known[from]);
    exec(formatted("PRAGMA user_version = {}", from + 1));
  }
}

std::optional<Head> Database::read_head() {
  if (version() == 0) return std::nullopt;
  Statement row(*this, "SELECT json, process_birth, heartbeat_ns, config, resumes FROM run");
  if (!row.executeStep()) throw std::runtime_error("it describes no run");
  return Head{checked(query::from_stored_json<query::RunRow>(row.blob(0))), row.optional_integer(1),
              row.integer(2), row.text(3), row.optional_text(4)};
}

void Database::create(const Head& head) {
  change("INSERT INTO run (process_birth, config) VALUES (?, ?)", head.process_birth, head.config);
}

void Database::update_head(const Head& head) {
  change("UPDATE run SET (json, resumes, heartbeat_ns) = (?, ?, ?)", query::to_json(head.run), head.resumes,
         head.heartbeat_ns);
}

}  // namespace monitor::history
