#include "libmonitor/model/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/core/formatted.hpp"

namespace monitor::model {
namespace {

constexpr std::size_t kLongestMisspelling = 200;

// Levenshtein's, without regard to case. A `*` in `word` stands for any part of `other`.
std::size_t edit_distance(std::string_view word, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : word) {
    const std::size_t cost = letter == '*' ? 0 : 1;
    std::size_t diagonal = std::exchange(row[0], row[0] + cost);
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool is_same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(other[i - 1]));
      const std::size_t least = std::min({diagonal + (is_same ? 0 : cost), row[i] + cost, row[i - 1] + cost});
      diagonal = std::exchange(row[i], least);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string_view> known) {
  if (word.size() > kLongestMisspelling) return "";
  std::size_t least = std::max<std::size_t>(word.size() / 3, 2) + 1;
  std::string_view nearest;
  for (const std::string_view other : known) {
    // People also leave off a word's end or start, as in `cooldown` and `norm`.
    const bool is_part = word.size() >= 3 && (other.starts_with(word) || other.ends_with(word));
    const std::size_t distance = std::min(edit_distance(word, other), is_part ? 2 : least);
    if (distance < least) {
      least = distance;
      nearest = other;
    }
  }
  return nearest.empty() ? "" : formatted("; did you mean '{}'?", nearest);
}

}  // namespace monitor::model
