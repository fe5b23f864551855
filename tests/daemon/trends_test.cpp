// Tensors and scalars over time, and the growth of the format.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>
#include <numeric>
#include <random>

#include "daemon/history/database.hpp"
#include "daemon/history/writer.hpp"
#include "libmonitor/query/json.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using query::Column;
using query::StepRange;
using Steps = std::vector<model::StepRecord>;

// Writes with no rules in between, and takes the file up anew now and then, as a restarted daemon does.
struct Written {
  void write(const Steps& steps, std::uint64_t budget_bytes, std::int64_t alert_step = -1) const {
    std::optional<history::Writer> writer;
    model::StepSummary summary;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (i % 1001 == 0) writer.emplace(file, history::Head(), budget_bytes);
      writer->add(steps[i], summary = summarize(steps[i], summary));
      if (steps[i].step == alert_step) writer->add(model::Alert{.step = alert_step});
      if (i % 143 == 142 || i + 1 == steps.size()) writer->commit(0);
    }
  }
  [[nodiscard]] history::Reader read() const { return history::Reader(file); }

  Sandbox sandbox;
  std::filesystem::path file = sandbox.root() / "run.db";
};

// "late" begins late and changes its place, "rare" is mostly absent, and "bad" is sometimes NaN.
Steps varied_run(int count, std::int64_t first_step, std::int64_t stride) {
  std::mt19937_64 random(1);
  const auto value = [&] { return static_cast<float>(1 + random() % 100'000); };
  Steps steps;
  for (int i = 0; i < count; ++i) {
    std::vector<Values> tensors{{"bad", {value(), random() % 500 == 0 ? kNan : 0}}, {"rare", {}}};
    if (random() % 100 == 0) tensors[1].values = {value()};
    if (i > 700) tensors.insert(tensors.begin() + i % 2, {"late", {value()}});
    steps.push_back(record_of(first_step + i * stride, tensors, 1 << (random() % 3)));
    steps.back().sequence = i + 1;
  }
  return steps;
}

struct Cell {
  float min = kNan;
  float max = kNan;
  bool non_finite = false;
};

// Straight from the records.
Cell expected_cell(std::span<const model::StepRecord> steps, const std::string& name) {
  Cell cell;
  for (const model::StepRecord& step : steps) {
    for (std::size_t i = 0; i < step.tensors.size(); ++i) {
      if (step.schema->tensors[i].name != name || step.schema->tensors[i].absent) continue;
      const auto value = static_cast<float>(step.tensors[i].partial.max / step.scale_before.value_or(1));
      cell = {std::fmin(cell.min, value), std::fmax(cell.max, value),
              cell.non_finite || step.tensors[i].partial.nan_count > 0};
    }
  }
  return cell;
}

bool is_same(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// Each cell holds the extremes of the steps that its column names, and the columns hold every step of the
// range.
void check_grid(const query::Grid& grid, const Steps& steps, StepRange range) {
  const auto steps_of = [&](std::int64_t from, std::int64_t to) {
    return std::span(std::ranges::lower_bound(steps, from, {}, &model::StepRecord::step),
                     std::ranges::upper_bound(steps, to, {}, &model::StepRecord::step));
  };
  std::size_t wrong = 0;
  std::size_t in_range = 0;
  for (std::size_t column = 0; column < grid.columns.size(); ++column) {
    const Column& named = grid.columns[column];
    const auto held = steps_of(named.first_step, named.last_step);
    wrong += held.size() == named.steps ? 0 : 1;
    in_range += std::ranges::count_if(
        held, [&](const auto& step) { return step.step >= range.from && step.step <= range.to; });
    for (std::size_t row = 0; row < grid.tensors.size(); ++row) {
      const Cell expected = expected_cell(held, grid.tensors[row].name);
      const std::size_t cell = grid.cell(row, column);
      const bool is_right = is_same(grid.min.at(cell), expected.min) &&
                            is_same(grid.max.at(cell), expected.max) &&
                            (grid.non_finite.at(cell) == 1) == expected.non_finite;
      wrong += is_right ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
  CHECK(in_range == steps_of(range.from, range.to).size());
}

TEST_CASE_METHOD(Written, "a grid has each tensor's true extremes at every zoom, thinned or not") {
  const auto [first_step, stride, budget_bytes] = GENERATE(table<int, int, std::uint64_t>(
      {{0, 1, 1 << 30}, {0, 1, 1 << 18}, {205, 1, 1 << 18}, {-5000, 10, 1 << 18}, {7, 1'000'003, 1 << 18}}));
  const Steps steps = varied_run(3000, first_step, stride);
  write(steps, budget_bytes);
  std::mt19937_64 random(2);
  for (int i = 0; i < 24; ++i) {
    const std::int64_t from = steps[random() % steps.size()].step;
    const StepRange range = i < 3 ? StepRange() : StepRange{from, from + (std::int64_t{stride} << (i % 12))};
    const std::uint64_t buckets = 2 + random() % (2U << (random() % 10));
    const auto name = i % 4 == 1 ? std::optional<std::string>("late") : std::nullopt;
    const query::Grid grid = read().grid({"max", range, buckets, name});
    CAPTURE(first_step, stride, budget_bytes, range.from, range.to, buckets);
    CHECK(grid.tensors.size() == (name ? 1 : 3));
    CHECK(grid.columns.size() <= buckets);
    check_grid(grid, steps, range);
    if (budget_bytes == 1 << 30) CHECK(grid.columns.size() == read().series(range, buckets).buckets.size());
  }
}

TEST_CASE_METHOD(Written, "old steps are thinned and say so, but not recent ones or those around an alert") {
  constexpr std::int64_t kAlert = 1234;
  write(varied_run(9000, 0, 1), 1 << 20, kAlert);
  const auto columns_of = [&](std::int64_t from, std::int64_t to) {
    return read().grid({.range = {from, to}}).columns;
  };
  for (const std::int64_t from : {kAlert - 32, std::int64_t{8935}}) {
    const auto columns = columns_of(from, from + 64);
    CHECK(columns.size() == 65);
    CHECK(std::ranges::none_of(columns, &Column::thinned));
  }
  const auto old = columns_of(2000, 2100);
  REQUIRE_FALSE(old.empty());
  CHECK(std::ranges::all_of(old, &Column::thinned));
  CHECK(old.front().steps > columns_of(7500, 7600).at(0).steps);

  history::Database database(file);
  const auto bytes_in = [&](const std::string& table) {
    return database.execAndGet("SELECT sum(length(data)) FROM " + table).getInt();
  };
  CHECK(bytes_in("parts") + bytes_in("details") <= 1 << 20);
}

TEST_CASE_METHOD(Written, "a file that is shrunk keeps its extremes, its last steps and those at an alert") {
  const Steps steps = varied_run(6000, 0, 1);
  write(steps, 1 << 30, 1234);
  const auto before = std::filesystem::file_size(file);
  history::shrink(file, 1 << 20, {});
  CHECK(std::filesystem::file_size(file) < before * 2 / 3);
  check_grid(read().grid({.metric = "max", .buckets = 4096}), steps, {});
  CHECK(read().tensors({.step = 5999}).detail == query::Detail::whole);
  CHECK(read().tensors({.step = 1234}).detail == query::Detail::whole);
  CHECK(read().grid({.range = {1230, 1239}}).columns.size() == 10);
}

TEST_CASE_METHOD(Written, "a tensor's bands and histogram over time are those of its unscaled magnitudes") {
  const double scale = GENERATE(1.0, 1000.0);
  std::mt19937_64 random(3);
  std::lognormal_distribution<double> magnitude(-9, 2);
  std::array<std::vector<double>, 2> magnitudes;  // of each column
  Steps steps;
  for (int step = 0; step < 128; ++step) {
    std::vector<Values> tensors(33);  // so that "w" is not in the first part
    for (int other = 0; other < 33; ++other) tensors[other] = {std::to_string(other), {1}};
    std::vector<float>& values = tensors.emplace_back(Values{"w", std::vector<float>(25)}).values;
    for (int i = 0; i < 75; ++i) {
      const double size = magnitudes.at(step / 64).emplace_back(magnitude(random) * (step < 64 ? 1 : 50));
      values.push_back(static_cast<float>(size * (i % 2 == 0 ? scale : -scale)));
    }
    steps.push_back(record_of(step, tensors, scale));
  }
  write(steps, 1 << 30);

  const query::Distribution answer = read().distribution({.name = "w", .buckets = 2});
  REQUIRE(answer.columns.size() == 2);
  const std::size_t bins = answer.edges.size() - 1;
  for (std::size_t column = 0; column < 2; ++column) {
    std::vector<double>& sorted = magnitudes.at(column);
    std::ranges::sort(sorted);
    CHECK_THAT(answer.zero_share[column], WithinAbs(0.25, 0.01));
    CHECK_THAT(answer.abs_max[column], WithinRel(sorted.back(), 1e-6));
    for (std::size_t i = 0; i < answer.fractions.size(); ++i) {
      const auto rank = static_cast<std::size_t>(answer.fractions[i] * static_cast<double>(sorted.size()));
      CHECK_THAT(answer.quantiles[column * answer.fractions.size() + i], WithinRel(sorted[rank], 0.12));
    }
    double below = 0;
    double worst = 0;
    for (std::size_t bin = 0; bin < bins; ++bin) {
      below += answer.shares[column * bins + bin];
      const auto count = std::ranges::lower_bound(sorted, answer.edges[bin + 1]) - sorted.begin();
      worst = std::max(worst, std::abs(below - static_cast<double>(count) / 6400));
    }
    CHECK(worst < 0.02);
  }
  CHECK(read().distribution({.name = "w", .kind = "weight"}).columns.empty());
}

TEST_CASE_METHOD(Written,
                 "a scalar keeps its extremes and its NaN at every zoom, also when it comes and goes") {
  Steps steps;
  for (int step = 0; step < 1024; ++step) {
    model::StepRecord& record = steps.emplace_back(record_of(step, {}));
    model::Schema schema{.scalar_names = {"rate"}};
    record.scalars = {step == 700 ? kNan : step + 0.1};
    if (step == 300) {
      schema.scalar_names.insert(schema.scalar_names.begin(), "eval");
      record.scalars.insert(record.scalars.begin(), -5);
    }
    record.schema = std::make_shared<model::Schema>(schema);
  }
  write(steps, 1 << 20);
  const int width = GENERATE(2, 16, 512);
  const query::ScalarSeries series = read().scalars({}, 1024 / width);
  REQUIRE(series.scalars.size() == 2);
  const query::ScalarTrack& eval = series.scalars[0];
  const query::ScalarTrack& rate = series.scalars[1];
  CHECK(eval.min.at(300 / width) == -5);
  CHECK(std::isnan(eval.max.at(1023 / width)));
  CHECK(rate.min.back() == 1024 - width + 0.1);
  CHECK(rate.max.front() == width - 1 + 0.1);
  CHECK(rate.non_finite.at(700 / width) == 1);
  CHECK(std::reduce(rate.non_finite.begin(), rate.non_finite.end()) == 1);
}

TEST_CASE_METHOD(Written, "records come back in order, whole or marked as thinned, and hold up no writer") {
  const Steps steps = varied_run(3000, 0, 1);
  write(steps, 1 << 18);
  const auto rows = read().steps({});
  std::size_t next = 100;
  std::size_t whole = 0;
  std::size_t wrong = 0;
  read().for_each_step({.range = {100, 5000}}, [&](const history::StoredStep& stored) {
    if (next == 2999) history::Writer(file, {}, 1 << 18).commit(1);
    const model::StepRecord& sent = steps.at(next);
    const bool is_whole = stored.detail == query::Detail::whole;
    const bool is_right =
        stored.detail == rows[next++].detail && stored.record.totals == sent.totals &&
        stored.record.scale_before == sent.scale_before &&
        (is_whole ? stored.record.tensors == sent.tensors && *stored.record.schema == *sent.schema
                  : stored.record.tensors.empty());
    whole += is_whole ? 1 : 0;
    wrong += is_right ? 0 : 1;
    return true;
  });
  CHECK(next == 3000);
  CHECK(wrong == 0);
  CHECK((whole > 0 && whole < 2900));
}

struct Narrow {
  int first = 0;
};
struct Wide {
  int first = 0;
  std::string added = "default";
};
void fields(auto& io, history::Is<Narrow> auto& row) { io(row.first); }
void fields(auto& io, history::Is<Wide> auto& row) { io(row.first, row.added); }

TEST_CASE("a stored layout or row can gain a field") {
  std::string bytes;
  history::Encoder{bytes}(Narrow{1}, Wide{2, "text"}, 3);
  history::Decoder in(bytes);
  CHECK(in.next<Wide>().added == "default");
  CHECK(in.next<Narrow>().first == 2);
  CHECK(in.next<int>() == 3);

  const std::string row = R"({"unknown":[1],"rule":"r","value":null,"value_non_finite":"-inf","step":7})";
  const auto alert = query::from_stored_json<model::Alert>(row);
  CHECK((alert.step == 7 && alert.rule == "r" && alert.value == -kInf && alert.message.empty()));
  CHECK_THROWS(query::Json<model::Alert>::read(row));
}

TEST_CASE_METHOD(Written, "migrations run once and in order, and one that fails leaves the file as it was") {
  write(varied_run(10, 0, 1), 1 << 20);
  std::vector<const char*> later(history::migrations().begin(), history::migrations().end());
  later.insert(later.end(), {"CREATE TABLE copy AS SELECT name FROM tensors", "DELETE FROM missing"});
  const auto upgrade = [&] {
    history::Database database(file);
    SQLite::Transaction transaction(database);
    database.upgrade(later);
    transaction.commit();
    return database.execAndGet("SELECT group_concat(name) FROM copy").getString();
  };
  CHECK_THROWS(upgrade());
  CHECK(read().steps({}).size() == 10);
  later.back() = "UPDATE copy SET name = name || '!'";
  CHECK(upgrade() == "bad!,rare!");
  CHECK(upgrade() == "bad!,rare!");
  CHECK_THROWS(read());
}

}  // namespace
}  // namespace monitor::test
