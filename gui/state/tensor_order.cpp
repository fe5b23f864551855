#include "gui/state/tensor_order.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <sstream>

namespace monitor::gui {

std::uint64_t non_finite_count(const query::TensorRow& row) {
  return row.nan_count.value_or(0) + row.pos_inf_count.value_or(0) + row.neg_inf_count.value_or(0);
}

std::optional<double> figure_of(const query::TensorRow& row, Column column) {
  if (!row.count) return std::nullopt;
  const auto count = static_cast<double>(*row.count);
  switch (column) {
    case Column::shape:
      return count;
    case Column::l2_norm:
      return row.figures.l2_norm;
    case Column::abs_max:
      return row.figures.abs_max;
    case Column::std:
      return row.figures.std;
    case Column::zeros:
      return count > 0 ? std::optional(row.zero_count.value_or(0) / count) : std::nullopt;
    case Column::non_finite:
      return non_finite_count(row);
    default:
      return std::nullopt;
  }
}

std::vector<const query::TensorRow*> arrange(std::span<const query::TensorRow> rows,
                                             const TensorOrder& order) {
  std::istringstream filter(order.filter);
  const std::vector<std::string> words(std::istream_iterator<std::string>(filter), {});
  std::vector<const query::TensorRow*> shown;
  for (const query::TensorRow& row : rows) {
    const auto holds = [&](const std::string& word) {
      return ::strcasestr(row.name.c_str(), word.c_str()) != nullptr || row.kind == word || row.dtype == word;
    };
    if (std::ranges::all_of(words, holds)) shown.push_back(&row);
  }

  std::ranges::stable_sort(shown, [&](const query::TensorRow* a, const query::TensorRow* b) {
    const auto first = figure_of(*a, order.column);
    const auto second = figure_of(*b, order.column);
    if (first.has_value() != second.has_value()) return first.has_value();
    if (first) return order.descending ? *second < *first : *first < *second;
    if (order.descending) std::swap(a, b);
    // strverscmp puts layer 2 before layer 10.
    return order.column == Column::name ? ::strverscmp(a->name.c_str(), b->name.c_str()) < 0 : a < b;
  });
  return shown;
}

}  // namespace monitor::gui
