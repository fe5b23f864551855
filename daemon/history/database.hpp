// One run's SQLite file: its tables, and a connection to it.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <filesystem>

#include "daemon/history/head.hpp"

namespace monitor::history {

inline constexpr int kFormatVersion = 1;

struct Blob {
  std::string_view bytes;
};

// A prepared statement that takes all its values at once. A blob is not copied.
class Statement : public SQLite::Statement {
 public:
  using SQLite::Statement::Statement;

  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int place = 0;
    (put(++place, values), ...);
    return *this;
  }

  // These read a column of the current row.
  std::int64_t integer(int column) { return getColumn(column).getInt64(); }
  std::uint64_t count(int column) { return static_cast<std::uint64_t>(integer(column)); }
  std::string text(int column) { return getColumn(column).getString(); }
  double real(int column);  // SQLite stores NaN as NULL
  std::optional<std::int64_t> optional_integer(int column);
  std::optional<std::string> optional_text(int column);

  template <model::Named Enum>
  Enum named(int column) {
    if (const auto value = model::named<Enum>(text(column))) return *value;
    throw std::runtime_error("unknown word '" + text(column) + "'");
  }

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

class Database : public SQLite::Database {
 public:
  // The file must exist; an empty one is a run that has not begun.
  explicit Database(const std::filesystem::path& file);

  template <class... Values>
  int change(const char* sql, const Values&... values) {
    return Statement(*this, sql).with(values...).exec();
  }

  // Empty before the run has begun. Throws for a format of another version.
  std::optional<Head> read_head();

  // Both belong inside a transaction.
  void create(const Head& head);
  void update_head(const Head& head);
};

}  // namespace monitor::history
