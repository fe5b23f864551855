// Which tensors the table shows, and in what order.
#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gui/state/view.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {

// `model` is the trainer's own order, and `zeros` a share of the elements.
enum class Column : std::uint8_t { model, name, shape, l2_norm, abs_max, std, zeros, non_finite };

struct TensorOrder {
  std::string filter;  // words, each a part of the name in any case, or the kind or dtype
  Column column = Column::model;
  bool descending = false;
  bool tree = false;
  std::set<std::string> toggled;  // modules: those at the top start open and the others closed

  bool operator==(const TensorOrder&) const = default;
};

class Filter {
 public:
  explicit Filter(const std::string& text);
  [[nodiscard]] bool passes(const std::string& name, std::string_view kind,
                            std::string_view dtype = "") const;

 private:
  std::vector<std::string> words_;
};

std::uint64_t non_finite_count(const query::TensorRow& row);

// What a column of numbers holds for a tensor. For `shape` that is the element count.
std::optional<double> figure_of(const query::TensorRow& row, Column column);

// A row of the table: a tensor, or a module with the totals of its tensors.
struct Line {
  std::string label;
  std::unique_ptr<query::TensorRow> totals;  // of a module
  std::vector<std::size_t> tensors;          // places among the step's tensors
  int depth = 0;
  std::string module;  // the path; empty for a tensor
  bool open = false;
};

// A tree has a module for each dotted prefix that several tensors share, and leaves out what lies in closed
// ones. Lines without the figure to sort by come last in both directions.
std::vector<Line> arrange(std::span<const query::TensorRow> rows, const TensorOrder& order);

inline const query::TensorRow& row_of(const Line& line, std::span<const query::TensorRow> rows) {
  return line.module.empty() ? rows[line.tensors.front()] : *line.totals;
}

}  // namespace monitor::gui
