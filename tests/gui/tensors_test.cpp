// The tensor table's order, the histogram's bars and the text of both.
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "gui/state/magnitudes.hpp"
#include "gui/state/tensor_order.hpp"
#include "gui/state/text.hpp"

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
  for (const query::TensorRow* row : arrange(rows, order)) names.push_back(row->name);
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
