// One run's SQLite file: its tables, and a connection to it.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <filesystem>
#include <map>
#include <span>

#include "daemon/history/head.hpp"
#include "libmonitor/os/descriptor.hpp"

namespace monitor::history {

// The SQL that turns a file of version i into one of version i + 1, from the empty file on. An entry that has
// been released never changes.
using Migrations = std::span<const char* const>;
Migrations migrations();

struct Blob {
  std::string_view bytes;
};

// A prepared statement that takes all its values at once. A blob is not copied.
class Statement : public SQLite::Statement {
 public:
  using SQLite::Statement::Statement;

  template <class... Values>
  Statement& with(const Values&... values) {
    tryReset();  // which reports again how the last use failed
    [[maybe_unused]] int place = 0;
    (put(++place, values), ...);
    return *this;
  }

  // These read a column of the current row.
  std::int64_t integer(int column) { return getColumn(column).getInt64(); }
  std::uint64_t count(int column) { return static_cast<std::uint64_t>(integer(column)); }
  std::string text(int column) { return getColumn(column).getString(); }
  std::string_view blob(int column);  // lasts until the next row
  std::optional<std::int64_t> optional_integer(int column);
  std::optional<std::string> optional_text(int column);

 private:
  void put(int place, std::integral auto value) { bind(place, static_cast<std::int64_t>(value)); }
  void put(int place, model::Named auto value) { bind(place, std::string(model::name_of(value))); }
  void put(int place, double value) { bind(place, value); }
  void put(int place, const std::string& text) { bind(place, text); }
  void put(int place, Blob blob) {
    bindNoCopy(place, blob.bytes.data(), static_cast<int>(blob.bytes.size()));
  }
  template <class T>
  void put(int place, const std::optional<T>& value) {
    value ? put(place, *value) : bind(place);
  }
};

// What SQLite is told to open. It takes no path over 512 bytes, so a long one leads through a descriptor.
struct Route {
  explicit Route(const std::filesystem::path& file);

  os::Descriptor folder;
  std::string path;
};

class Database : private Route, public SQLite::Database {
 public:
  // The file must exist; an empty one is a run that has not begun.
  explicit Database(const std::filesystem::path& file);

  // Prepares each text once. A query that is not read to its end must be reset(), or it keeps its lock.
  Statement& prepared(std::string_view sql);

  template <class... Values>
  int change(std::string_view sql, const Values&... values) {
    return prepared(sql).with(values...).exec();
  }

  // Throws for a version that `known` does not reach.
  std::size_t version(Migrations known = migrations());

  // Empty before the run has begun.
  std::optional<Head> read_head();

  // The rest belong inside a transaction.
  void upgrade(Migrations known = migrations());
  void create(const Head& head);
  void update_head(const Head& head);

 private:
  std::map<std::string, Statement, std::less<>> prepared_;
};

}  // namespace monitor::history
