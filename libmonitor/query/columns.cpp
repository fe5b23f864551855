#include "libmonitor/query/columns.hpp"

#include <algorithm>
#include <boost/pfr.hpp>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <unordered_map>

namespace monitor::query {
namespace {

// One field of many rows.
template <class T>
using Cells = std::vector<T*>;

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Text = std::is_same_v<std::remove_const_t<T>, std::string> || model::Named<std::remove_const_t<T>>;
template <class T>
concept List = !Text<T> && requires(T value) { value.size(); };

template <class T>
constexpr const char* type_of() {
  if constexpr (std::is_same_v<T, double>) return "d";
  if constexpr (std::is_same_v<T, std::int64_t>) return "q";
  if constexpr (std::is_same_v<T, std::uint64_t>) return "Q";
  if constexpr (std::is_same_v<T, std::int32_t>) return "i";
  if constexpr (std::is_same_v<T, bool>) return "?";
}

// Calls visit(path, cells) for each part of these cells: an optional's value, a list's elements, or a field.
template <class T>
void for_each_part(const std::string& path, const Cells<T>& cells, const auto& visit) {
  if constexpr (Optional<T>) {
    Cells<std::remove_reference_t<decltype(**cells.front())>> values;
    for (T* cell : cells) {
      if (*cell) values.push_back(&**cell);
    }
    visit(path + "?", values);
  } else if constexpr (List<T>) {
    Cells<std::remove_reference_t<decltype(cells.front()->front())>> elements;
    for (T* cell : cells) {
      for (auto& element : *cell) elements.push_back(&element);
    }
    visit(path + "[]", elements);
  } else {
    using Row = std::remove_const_t<T>;
    const auto visit_field = [&]<std::size_t kField>() {
      Cells<std::remove_reference_t<decltype(boost::pfr::get<kField>(*cells.front()))>> fields(cells.size());
      std::ranges::transform(cells, fields.begin(), [](T* row) { return &boost::pfr::get<kField>(*row); });
      visit(path + "." + std::string(boost::pfr::get_name<kField, Row>()), fields);
    };
    [&]<std::size_t... kFields>(std::index_sequence<kFields...>) {
      (visit_field.template operator()<kFields>(), ...);
    }(std::make_index_sequence<boost::pfr::tuple_size_v<Row>>());
  }
}

template <class Stored, class T>
std::vector<std::uint8_t> bytes_of(const Cells<T>& cells, const auto& read) {
  std::vector<std::uint8_t> bytes(cells.size() * sizeof(Stored));
  for (std::size_t place = 0; place < cells.size(); ++place) {
    const auto value = static_cast<Stored>(read(*cells[place]));
    std::memcpy(&bytes[place * sizeof(Stored)], &value, sizeof(Stored));
  }
  return bytes;
}

template <class T>
void split(const std::string& path, const Cells<const T>& cells, std::vector<FieldColumn>& columns) {
  FieldColumn& column = columns.emplace_back(path);
  if constexpr (std::is_arithmetic_v<T>) {
    column.type = type_of<T>();
    column.bytes = bytes_of<T>(cells, std::identity());
  } else if constexpr (Text<T>) {
    std::unordered_map<std::string_view, std::size_t> places;
    const auto place_of = [&](std::string_view text) {
      const auto [known, is_new] = places.try_emplace(text, places.size());
      if (is_new) column.texts.emplace_back(text);
      return known->second;
    };
    column.type = "text";
    column.bytes = bytes_of<std::uint32_t>(cells, [&](const T& cell) {
      if constexpr (model::Named<T>) {
        return place_of(name_of(cell));
      } else {
        return place_of(cell);
      }
    });
  } else {
    if constexpr (Optional<T>) {
      column = {path, "optional", bytes_of<bool>(cells, [](const T& cell) { return cell.has_value(); })};
    } else if constexpr (List<T>) {
      column = {path, "list", bytes_of<std::uint32_t>(cells, [](const T& cell) { return cell.size(); })};
    } else {
      column.type = "object";
      for (const std::string_view key : boost::pfr::names_as_array<T>()) column.texts.emplace_back(key);
    }
    for_each_part(path, cells,
                  [&](const std::string& part, const auto& inner) { split(part, inner, columns); });
  }
}

void expect(bool holds, const std::string& path) {
  if (!holds) throw std::runtime_error("the column '" + path + "' is missing or damaged");
}

class Joiner {
 public:
  explicit Joiner(const StepColumns& columns) : columns_(columns.columns) {
    for (const FieldColumn& column : columns_) most_cells_ = std::max(most_cells_, column.bytes.size());
  }

  // No field has more values than the longest column has bytes.
  [[nodiscard]] std::size_t most_cells() const { return most_cells_; }

  template <class T>
  void fill(const std::string& path, const Cells<T>& cells) const {
    const auto column = std::ranges::find(columns_, path, &FieldColumn::path);
    expect(column != columns_.end(), path);
    if constexpr (std::is_arithmetic_v<T>) {
      using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
      read<Stored>(*column, cells, [](T& cell, Stored value) { cell = static_cast<T>(value); });
    } else if constexpr (Text<T>) {
      const std::vector<T> texts = texts_of<T>(*column);
      read<std::uint32_t>(*column, cells, [&](T& cell, std::uint32_t place) {
        expect(place < texts.size(), path);
        cell = texts[place];
      });
    } else {
      if constexpr (Optional<T>) {
        read<std::uint8_t>(*column, cells, [](T& cell, std::uint8_t exists) {
          if (exists != 0) cell.emplace();
        });
      } else if constexpr (List<T>) {
        std::size_t elements = 0;
        read<std::uint32_t>(*column, cells, [&](T& cell, std::uint32_t length) {
          expect((elements += length) <= most_cells_, path);
          cell.resize(length);
        });
      }
      for_each_part(path, cells, [this](const std::string& part, const auto& inner) { fill(part, inner); });
    }
  }

 private:
  template <class Stored, class T>
  static void read(const FieldColumn& column, const Cells<T>& cells, const auto& store) {
    expect(column.bytes.size() == cells.size() * sizeof(Stored), column.path);
    for (std::size_t place = 0; place < cells.size(); ++place) {
      Stored value{};
      std::memcpy(&value, &column.bytes[place * sizeof(Stored)], sizeof(Stored));
      store(*cells[place], value);
    }
  }

  template <class T>
  static std::vector<T> texts_of(const FieldColumn& column) {
    if constexpr (model::Named<T>) {
      std::vector<T> values;
      for (const std::string& text : column.texts) {
        const auto value = model::named<T>(text);
        expect(value.has_value(), column.path);
        values.push_back(value.value_or(T()));
      }
      return values;
    } else {
      return column.texts;
    }
  }

  const std::vector<FieldColumn>& columns_;
  std::size_t most_cells_ = 0;
};

template <class T>
Cells<T> cells_of(std::span<T> rows) {
  Cells<T> cells(rows.size());
  std::iota(cells.begin(), cells.end(), rows.data());
  return cells;
}

}  // namespace

StepColumns columns_of(std::span<const StepRow> rows) {
  StepColumns columns{rows.size()};
  split("", cells_of(rows), columns.columns);
  return columns;
}

std::vector<StepRow> rows_of(const StepColumns& columns) {
  const Joiner joiner(columns);
  expect(columns.rows <= joiner.most_cells(), "");
  std::vector<StepRow> rows(columns.rows);
  joiner.fill("", cells_of(std::span(rows)));
  return rows;
}

}  // namespace monitor::query
