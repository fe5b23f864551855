// Results as Markdown tables, which people, the docs and beside_torch.py all read.
#pragma once

#include <iostream>
#include <string>
#include <vector>

#include "kernels/core/formatted.hpp"

namespace monitor::bench {

inline void print_row(const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) std::cout << "| " << cell << ' ';
  std::cout << "|\n" << std::flush;
}

inline void print_header(const std::vector<std::string>& titles) {
  std::cout << '\n';
  print_row(titles);
  for (std::size_t column = 0; column < titles.size(); ++column) std::cout << "|---";
  std::cout << "|\n";
}

inline std::string as_ms(double ms) { return formatted("{:.4f}", ms); }
inline std::string as_share(double ceiling_ms, double ms) {
  return formatted("{:.1f}%", 100 * ceiling_ms / ms);
}
inline std::string as_ratio(double peer_ms, double ms) { return formatted("{:.2f}", peer_ms / ms); }

}  // namespace monitor::bench
