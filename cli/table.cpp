#include "cli/table.hpp"

#include <algorithm>
#include <format>
#include <iostream>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::cli {
namespace {

// In terminal columns, which std::format knows and reveals by how much it pads.
std::size_t width_of(const std::string& text) {
  const std::size_t ample = text.size() + 1;
  return ample - (std::formatted_size("{:{}}", text, ample) - text.size());
}

}  // namespace

void Table::add(const Cells& cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  Cells& row = rows_.emplace_back();
  for (const std::string& cell : cells) {
    std::size_t& width = widths_[row.size()];
    width = std::max(width, width_of(row.emplace_back(model::printable(cell))));
  }
}

void Table::print() {
  for (const Cells& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += formatted("{:{}}", row[i], widths_[i] + 2);
    line.erase(line.find_last_not_of(' ') + 1);
    std::cout << line << '\n';
  }
  rows_.clear();
}

}  // namespace monitor::cli
