#include "gui/state/tensor_order.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <sstream>
#include <unordered_map>

namespace monitor::gui {
namespace {

using Rows = std::span<const query::TensorRow>;
using Indices = std::vector<std::size_t>;

void sort(std::vector<Line>& lines, Rows rows, const TensorOrder& order) {
  if (order.column == Column::model && !order.descending) return;
  std::ranges::stable_sort(lines, [&](const Line& left, const Line& right) {
    const auto first = figure_of(row_of(left, rows), order.column);
    const auto second = figure_of(row_of(right, rows), order.column);
    if (first.has_value() != second.has_value()) return first.has_value();
    if (first) return order.descending ? *second < *first : *first < *second;
    const Line& a = order.descending ? right : left;
    const Line& b = order.descending ? left : right;
    // strverscmp puts layer 2 before layer 10.
    return order.column == Column::name ? ::strverscmp(a.label.c_str(), b.label.c_str()) < 0
                                        : a.tensors.front() < b.tensors.front();
  });
}

query::TensorRow totals_of(Rows rows, const Indices& places) {
  query::TensorRow sum{.absent = true};
  for (const std::size_t place : places) {
    const query::TensorRow& row = rows[place];
    if (!row.count) continue;
    sum.absent = false;
    sum.count = sum.count.value_or(0) + *row.count;
    sum.zero_count = sum.zero_count.value_or(0) + row.zero_count.value_or(0);
    sum.nan_count = sum.nan_count.value_or(0) + non_finite_count(row);
    sum.figures.abs_max = std::max(sum.figures.abs_max, row.figures.abs_max);
    if (row.figures.l2_norm) {
      sum.figures.l2_norm = std::hypot(sum.figures.l2_norm.value_or(0), *row.figures.l2_norm);
    }
  }
  return sum;
}

// A tree of the tensors of one kind, since a sum over weights and gradients would mean nothing.
class Tree {
 public:
  Tree(Rows rows, const TensorOrder& order, std::vector<Line>& lines)
      : rows_(rows), order_(order), lines_(lines) {}

  // The names at `places` have their first `shared` characters in common.
  void add(const Indices& places, std::size_t shared, int depth) {
    std::vector<Line> children = group(places, shared);
    for (Line& child : children) describe(child, shared, depth);
    sort(children, rows_, order_);
    for (Line& child : children) {
      const Indices inside = child.open ? child.tensors : Indices{};
      const std::size_t below = child.open ? common_prefix(inside, shared) : 0;
      lines_.push_back(std::move(child));
      if (!inside.empty()) add(inside, below, depth + 1);
    }
  }

 private:
  // With its dot. Empty for the last part of a name.
  [[nodiscard]] std::string_view part_at(std::size_t place, std::size_t start) const {
    const std::string_view rest = std::string_view(rows_[place].name).substr(start);
    return rest.substr(0, rest.find('.') + 1);
  }

  [[nodiscard]] std::vector<Line> group(const Indices& places, std::size_t shared) const {
    std::vector<Line> groups;
    std::unordered_map<std::string_view, std::size_t> known;
    for (const std::size_t place : places) {
      const std::string_view part = part_at(place, shared);
      const std::size_t index =
          part.empty() ? groups.size() : known.try_emplace(part, groups.size()).first->second;
      if (index == groups.size()) groups.emplace_back();
      groups[index].tensors.push_back(place);
    }
    return groups;
  }

  // A module that holds just one other shares its line.
  [[nodiscard]] std::size_t common_prefix(const Indices& places, std::size_t shared) const {
    for (;;) {
      const std::string_view part = part_at(places.front(), shared);
      const auto differs = [&](std::size_t place) { return part_at(place, shared) != part; };
      if (part.empty() || std::ranges::any_of(places, differs)) return shared;
      shared += part.size();
    }
  }

  void describe(Line& line, std::size_t shared, int depth) const {
    const query::TensorRow& first = rows_[line.tensors.front()];
    const std::string_view kind = depth == 0 ? std::string_view(first.kind) : "gradient";
    line.depth = depth;
    if (line.tensors.size() == 1) {
      line.label = label_of(first.name.substr(shared), kind);
      return;
    }
    const std::size_t end = common_prefix(line.tensors, shared);
    line.label = label_of(first.name.substr(shared, end - 1 - shared), kind);
    line.module = label_of(first.name.substr(0, end), first.kind);
    line.open = (depth == 0) != order_.toggled.contains(line.module);
    line.totals = std::make_unique<query::TensorRow>(totals_of(rows_, line.tensors));
  }

  Rows rows_;
  const TensorOrder& order_;
  std::vector<Line>& lines_;
};

}  // namespace

Filter::Filter(const std::string& text) {
  std::istringstream words(text);
  words_.assign(std::istream_iterator<std::string>(words), {});
}

bool Filter::passes(const std::string& name, std::string_view kind, std::string_view dtype) const {
  return std::ranges::all_of(words_, [&](const std::string& word) {
    return ::strcasestr(name.c_str(), word.c_str()) != nullptr || kind == word || dtype == word;
  });
}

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

std::vector<Line> arrange(Rows rows, const TensorOrder& order) {
  const Filter filter(order.filter);
  std::vector<Line> lines;
  std::vector<Indices> kinds;
  if (!order.tree) lines.reserve(rows.size());
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const query::TensorRow& row = rows[place];
    if (!filter.passes(row.name, row.kind, row.dtype)) continue;
    if (!order.tree) {
      lines.push_back({.label = label_of(row.name, row.kind), .tensors = {place}});
      continue;
    }
    const auto kind =
        std::ranges::find(kinds, row.kind, [&](const Indices& of) { return rows[of.front()].kind; });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(place);
  }
  sort(lines, rows, order);
  for (const Indices& places : kinds) Tree(rows, order, lines).add(places, 0, 0);
  return lines;
}

}  // namespace monitor::gui
