// Aligned columns on standard output. Cells may hold any text: control characters are spelled out.
#pragma once

#include <string>
#include <vector>

namespace monitor::cli {

using Cells = std::vector<std::string>;

class Table {
 public:
  explicit Table(const Cells& titles) { add(titles); }

  void add(const Cells& cells);

  [[nodiscard]] const std::vector<Cells>& rows() const { return rows_; }

  // Prints what was added since the last call. A column may widen later, but never narrows.
  void print();

 private:
  std::vector<Cells> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace monitor::cli
