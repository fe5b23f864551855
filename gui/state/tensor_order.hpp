// Which tensors the table shows, and in what order.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "libmonitor/query/rows.hpp"

namespace monitor::gui {

// `model` is the trainer's own order, and `zeros` a share of the elements.
enum class Column : std::uint8_t { model, name, shape, l2_norm, abs_max, std, zeros, non_finite };

struct TensorOrder {
  std::string filter;  // words, each a part of the name in any case, or the kind or dtype
  Column column = Column::model;
  bool descending = false;
};

std::uint64_t non_finite_count(const query::TensorRow& row);

// What a column of numbers holds for a tensor. For `shape` that is the element count.
std::optional<double> figure_of(const query::TensorRow& row, Column column);

// Tensors without the figure come last in both directions.
std::vector<const query::TensorRow*> arrange(std::span<const query::TensorRow> rows,
                                             const TensorOrder& order);

}  // namespace monitor::gui
