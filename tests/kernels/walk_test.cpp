// Visiting a tensor in the order of its memory.
#include "kernels/core/walk.hpp"

#include <algorithm>
#include <random>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "tests/kernels/batch.hpp"
#include "tests/kernels/reference.hpp"

namespace monitor::test {
namespace {

using namespace kernels;

std::vector<Layout> random_layouts() {
  std::vector<Layout> layouts;
  for (int seed = 0; seed < 30; ++seed) {
    for (const ScanInput& input : random_batch(seed).inputs()) {
      if (input.view.layout.count() > 0) layouts.push_back(input.view.layout);
    }
  }
  return layouts;
}

TEST_CASE("a divisor divides as the processor does") {
  std::mt19937_64 random(1);
  int wrong = 0;
  for (int trial = 0; trial < 200'000; ++trial) {
    const std::uint64_t length = std::max<std::uint64_t>(random() >> random() % 64, 1);
    const std::uint64_t any = random() >> random() % 64;
    for (const std::uint64_t number : {any, any / length * length, any / length * length - 1}) {
      const Division found = Divisor::of(length).divide(number);
      if (found.quotient != number / length || found.remainder != number % length) ++wrong;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("a walk meets each element once, with its offset and its index") {
  for (const Layout& layout : random_layouts()) {
    std::vector<std::int64_t> right;
    for_each_offset(layout, [&](std::int64_t offset) { right.push_back(offset); });
    const IndexedWalk walk = indexed_walk(layout);
    std::vector<std::int64_t> found(right.size(), INT64_MIN);
    for (std::uint64_t ordinal = 0; ordinal < right.size(); ++ordinal) {
      const auto offsets = walk.offsets_of(ordinal);
      found.at(offsets[kIndex]) = offsets[kOffset];
    }
    CHECK((found == right));
  }
}

TEST_CASE("a walk is dense where the elements fill their memory in any order") {
  const IndexedWalk permuted = indexed_walk({4, {2, 1, 3, 5}, {5, 77, 10, 1}});
  CHECK(permuted.is_dense(kOffset));
  CHECK_FALSE(permuted.is_dense(kIndex));
  CHECK(indexed_walk(Layout::row_major({2, 3, 4})).rank == 1);
  for (const Layout& other :
       {Layout{2, {3, 4}, {1, 4}}, {2, {3, 4}, {1, 1}}, {2, {3, 4}, {0, 1}}, {2, {3, 4}, {-1, 3}}}) {
    CHECK_FALSE(indexed_walk(other).is_dense(kOffset));
  }
}

TEST_CASE("no element of a range has an index below its bound") {
  std::mt19937_64 random(2);
  for (const Layout& layout : random_layouts()) {
    const IndexedWalk walk = indexed_walk(layout);
    const std::uint64_t first = random() % layout.count();
    const std::uint64_t end = std::min(first + 300, layout.count());
    std::uint64_t lowest = walk.offsets_of(first)[kIndex];
    CHECK(lowest_index_bound(walk, first, first) == lowest);
    bool holds = true;
    for (std::uint64_t last = first; last < end; ++last) {
      lowest = std::min<std::uint64_t>(lowest, walk.offsets_of(last)[kIndex]);
      holds = holds && lowest_index_bound(walk, first, last) <= lowest;
    }
    CHECK(holds);
  }
}

}  // namespace
}  // namespace monitor::test
