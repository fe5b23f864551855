#include "cli/table.hpp"

#include <algorithm>
#include <format>
#include <iostream>

#include "libmonitor/model/text.hpp"

namespace monitor::cli {
namespace {

// In terminal columns, which std::format knows and reveals by how much it pads.
std::size_t width_of(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text.size();
  const std::size_t ample = text.size() + 1;
  return ample - (std::formatted_size("{:{}}", text, ample) - text.size());
}

}  // namespace

void Table::add(const Cells& cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  Cells& row = rows_.emplace_back();
  row.reserve(cells.size());
  for (const std::string& cell : cells) {
    std::size_t& width = widths_[row.size()];
    width = std::max(width, width_of(row.emplace_back(model::printable(cell))));
  }
}

void Table::print() {
  std::string lines;
  for (const Cells& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i)
      lines.append(row[i]).append(widths_[i] + 2 - width_of(row[i]), ' ');
    lines.erase(lines.find_last_not_of(' ') + 1);
    lines += '\n';
  }
  std::cout << lines;
  rows_.clear();
}

}  // namespace monitor::cli
