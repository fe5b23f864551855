// The tensor table's order, the heat map's shades, the histogram's bars, and their text.
#include <algorithm>
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <numeric>

#include "gui/state/magnitudes.hpp"
#include "gui/state/tensor_order.hpp"
#include "libmonitor/plot/heat.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {
namespace {

using Names = std::vector<std::string>;

Names arranged(const TensorOrder& order) {
  const std::vector<query::TensorRow> rows{
      {.name = "blocks.10.QKV", .dtype = "float16", .count = 4, .figures = {.l2_norm = 2}},
      {.name = "frozen", .dtype = "float32", .absent = true},
      {.name = "blocks.2.qkv", .dtype = "float32", .count = 4, .nan_count = 1, .figures = {.l2_norm = 3}},
      {.name = "blocks.2.mlp", .dtype = "float16", .count = 4, .figures = {.l2_norm = 1}}};
  Names names;
  for (const Line& line : arrange(rows, order)) names.push_back(std::string(line.depth, ' ') + line.label);
  return names;
}

TEST_CASE("tensors keep the trainer's order until a column is chosen", "[gui]") {
  CHECK(arranged({}) == Names{"blocks.10.QKV", "frozen", "blocks.2.qkv", "blocks.2.mlp"});
  CHECK(arranged({.column = Column::name}) ==
        Names{"blocks.2.mlp", "blocks.2.qkv", "blocks.10.QKV", "frozen"});
  CHECK(arranged({.column = Column::non_finite, .descending = true}).front() == "blocks.2.qkv");
}

TEST_CASE("an absent tensor sorts last in both directions", "[gui]") {
  CHECK(arranged({.column = Column::l2_norm}) ==
        Names{"blocks.2.mlp", "blocks.10.QKV", "blocks.2.qkv", "frozen"});
  CHECK(arranged({.column = Column::l2_norm, .descending = true}) ==
        Names{"blocks.2.qkv", "blocks.10.QKV", "blocks.2.mlp", "frozen"});
}

TEST_CASE("the filter needs all of its words, in any case and order", "[gui]") {
  CHECK(arranged({.filter = " qkv  Blocks "}) == Names{"blocks.10.QKV", "blocks.2.qkv"});
  CHECK(arranged({.filter = "qkv float16"}) == Names{"blocks.10.QKV"});
  CHECK(arranged({.filter = ".*"}).empty());
}

TEST_CASE("a tree groups what shares a prefix, and sorts modules by their totals", "[gui]") {
  CHECK(arranged({.tree = true}) == Names{"blocks", " 10.QKV", " 2", "frozen"});
  CHECK(arranged({.tree = true, .toggled = {"blocks."}}) == Names{"blocks", "frozen"});
  CHECK(arranged({.column = Column::l2_norm, .descending = true, .tree = true, .toggled = {"blocks.2."}}) ==
        Names{"blocks", " 2", "  qkv", "  mlp", " 10.QKV", "frozen"});
  CHECK(arranged({.filter = ".2.", .tree = true}) == Names{"blocks.2", " qkv", " mlp"});
}

TEST_CASE("a module's norm is that of its gradients, with no weight among them", "[gui]") {
  const std::vector<query::TensorRow> rows{
      {.name = "fc.w", .kind = "gradient", .count = 2, .figures = {.l2_norm = 3}},
      {.name = "fc.w", .kind = "weight", .count = 2, .figures = {.l2_norm = 99}},
      {.name = "fc.b", .kind = "gradient", .count = 1, .figures = {.l2_norm = 4}}};
  const std::vector<Line> lines = arrange(rows, {.tree = true});
  CHECK(row_of(lines.front(), rows).figures.l2_norm == 5);
  CHECK(lines.back().label == "fc.w (weight)");
}

// Tensor i is steady at 10^(i % 7).
query::Grid steady_grid(std::size_t tensors, std::int64_t steps) {
  query::Grid grid{.tensors = std::vector<query::TensorName>(tensors)};
  for (std::int64_t step = 0; step < steps; ++step) grid.columns.push_back({step, step, 1});
  for (std::size_t i = 0; i < tensors; ++i) grid.max.insert(grid.max.end(), steps, std::pow(10.0F, i % 7));
  grid.min = grid.max;
  grid.non_finite.resize(grid.max.size());
  return grid;
}

TEST_CASE("a small tensor's spike shows against its baseline, also among more tensors than rows", "[gui]") {
  query::Grid grid = steady_grid(700, 40);
  grid.max[grid.cell(350, 30)] = grid.min[grid.cell(350, 30)] = 50;
  const Heat heat = heat_of(grid, true);
  CHECK(heat.measured[grid.cell(350, 30)] == Catch::Approx(50));

  std::vector<std::size_t> all(700);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<Shade> shades = squeeze(heat, all, 10);
  const auto level = [&](const char* label) {
    return std::ranges::find(heat.legend, label, &Tick::label)->position;
  };
  for (std::size_t i = 0; i < shades.size(); ++i) {
    const Span expected = i == 5 * 40 + 30 ? Span{level("×4"), level("×100")} : Span{0.49, 0.51};
    CHECK(expected.contains(heat.level_of(shades[i])));
  }
  const Heat absolute = heat_of(grid, false);
  CHECK(absolute.shades[grid.cell(350, 30)] < absolute.shades[grid.cell(352, 0)]);
}

TEST_CASE("a drop within a column shows, and neither a NaN nor a missing value looks usual", "[gui]") {
  query::Grid grid = steady_grid(1, 40);
  grid.width = 8;
  grid.min[20] = 0;
  grid.non_finite[25] = 1;
  grid.min[30] = grid.max[30] = NAN;
  const Heat heat = heat_of(grid, true);
  CHECK(heat.level_of(heat.shades[20]) == 0);
  CHECK(heat.shades[25] == kNonFinite);
  CHECK(heat.shades[30] == kNoValue);
  CHECK(heat.level_of(heat.shades[31]) == Catch::Approx(0.5));
}

TEST_CASE("linear bars join whole bins and lose no element", "[gui]") {
  const auto bars = linear_bars({.edges = {-2, -1, -0.1, 0.1, 0.2, 4}, .counts = {1, 20, 0, 300, 4000}}, 1);
  REQUIRE(bars.size() == 3);
  CHECK(bars[1].values == Span{-1, 0.1});
  CHECK(bars[0].count + bars[1].count + bars[2].count == 4321);
}

TEST_CASE("values spread evenly over the logarithm give bars of one height", "[gui]") {
  kernels::Histogram histogram{.edges = {1}};
  for (int bin = 1; bin <= 8; ++bin) {
    const double edge = 1 + bin / 8.0;
    histogram.counts.push_back(std::llround(1e6 * std::log2(edge / histogram.edges.back())));
    histogram.edges.push_back(edge);
  }
  const Magnitudes shape = magnitudes_of(histogram);
  REQUIRE(shape.bars.size() == 8);
  for (const Bar& bar : shape.bars) CHECK(bar.height == Catch::Approx(1e6).epsilon(1e-4));
}

TEST_CASE("negative values hang below their magnitude, and the bin that touches 0 has a width", "[gui]") {
  const Magnitudes shape = magnitudes_of({.edges = {-30720, -28672, 0, 1e-39}, .counts = {1, 0, 7}});
  REQUIRE(shape.bars.size() == 2);
  CHECK(shape.bars[0].height < 0);
  CHECK(shape.bars[0].decades.contains(std::log10(30000)));
  CHECK(shape.bars[1].height == Catch::Approx(7));
  CHECK(shape.decades == Span{std::log10(1e-39 / 2), std::log10(30720)});
}

TEST_CASE("float64's end bin is drawn as far as it reaches", "[gui]") {
  const Magnitudes shape = magnitudes_of({.edges = {-1e300, -1e38}, .counts = {5}});
  CHECK(shape.decades == Span{38, 300});
}

TEST_CASE("figures are short, but never rounded into something they are not", "[gui]") {
  CHECK(brief(1048576) == "1048576");
  CHECK(brief(0.000123456) == "0.0001235");
  CHECK(brief(-NAN) == "NaN");
  CHECK(brief(std::nullopt) == "–");
  CHECK(percent(1e-9) == "<0.1%");
  CHECK(percent(0.99999) == ">99.9%");
  CHECK(grouped(20'000'007) == "20,000,007");
  CHECK(coordinates(7, std::vector<std::int64_t>{2, 5}) == "[1, 2]");
}

TEST_CASE("a long name is shortened between its characters and keeps its layer number", "[gui]") {
  CHECK(elided("слой.12.вес", 11) == "слой.12.вес");
  CHECK(elided("слой.12.вес", 10) == "сло…12.вес");
  CHECK(elided("model.layers.127.self_attention.query_key_value.weight", 34) ==
        "model.layer…127.self_…query…weigh…");
  CHECK(elided("non-finite-gradients", 11) == "non-finite…");
  CHECK(elided("1234567", 4) == "123…");
  CHECK(elided("слой", 0) == "…");
}

}  // namespace
}  // namespace monitor::gui
