#include <SQLiteCpp/SQLiteCpp.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "daemon/history/blocks.hpp"
#include "libmonitor/model/bounds.hpp"
#include "libmonitor/query/json.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using query::Detail;
using Steps = std::vector<model::StepRecord>;

std::vector<kernels::BinCount> random_bins(std::mt19937_64& random, int count_bits) {
  std::vector<kernels::BinCount> bins;
  for (std::uint32_t bin = random() % 8; bin < kernels::kBins; bin += 1 + random() % 8) {
    bins.push_back(kernels::BinCount::of(bin, 1 + (random() >> (64 - count_bits))));
  }
  return bins;
}

TEST_CASE("a detail block gives back every partial and bin, bit for bit") {
  std::mt19937_64 random(1);
  Steps steps;
  std::string entries;
  for (const int count_bits : {1, 9, 40}) {
    auto& record = steps.emplace_back(
        record_of(count_bits, {{"a", {1e-40F, kNan, 3}}, {"b", {}}, {"c", {1}}, {"d", {2}}}));
    record.tensors[0].bins = random_bins(random, count_bits);
    record.tensors[2].bins.reset();
    record.tensors[3].bins = random_bins(random, count_bits);
    history::add_detail(entries, record);
  }
  std::string block = history::compress(entries);
  for (const model::StepRecord& record : steps) {
    const auto stored = history::DetailBlock(block).read({.sequence = record.sequence}, true);
    CHECK(*stored.schema == *record.schema);
    CHECK(stored.tensors == record.tensors);
  }
  entries.pop_back();
  CHECK_THROWS(history::DetailBlock(history::compress(entries)).read({.sequence = 41}, true));
  block[block.size() / 2] ^= 1;
  CHECK_THROWS(history::DetailBlock(block));
}

TEST_CASE("a block may compress as far as zstd can, and may claim no more") {
  CHECK_NOTHROW(history::DetailBlock(history::compress(std::string(16 << 20, '\0'))));

  std::string claim = history::compress(std::string(1 << 17, '\0'));
  claim.replace(5, 4, 4, '\x7f');  // its size, after the magic number and the flags
  CHECK_THROWS_WITH(history::DetailBlock(claim), "a block has no valid header");
}

// Steps that go back, leave gaps, overflow, are skipped and lack a loss or a gradient.
Steps eventful_run(std::int64_t stride) {
  std::mt19937_64 random(2);
  Steps steps;
  std::int64_t step = -300 * stride;
  std::uint64_t sequence = 0;
  for (int i = 0; i < 6000; ++i) {
    const std::uint64_t lost = random() % 200 == 0 ? 1 + random() % 9 : 0;
    step += stride * (random() % 900 == 0 ? -70 : 1 + static_cast<std::int64_t>(lost));
    Values tensor{"w", {random() % 40 == 0 ? kInf : static_cast<float>(random() % 1000)}};
    if (random() % 50 == 0) tensor.values.clear();
    auto& record = steps.emplace_back(record_of(step, {tensor}, 1 << (random() % 4)));
    record.sequence = sequence += lost + 1;
    if (random() % 10 != 0) record.loss = random() % 60 == 0 ? kNan : static_cast<double>(random() % 1000);
    record.skipped = random() % 30 == 0;
  }
  return steps;
}

void widen(std::optional<query::Extent>& extent, double value) {
  if (std::isnan(value)) return;
  extent = {std::min(extent ? extent->min : value, value), std::max(extent ? extent->max : value, value)};
}

// Straight from the records, by division.
query::Series expected_series(const Steps& steps, query::StepRange range, std::uint64_t width) {
  const auto cell = [&](std::int64_t step) {
    return std::floor(static_cast<double>(step) / static_cast<double>(width));
  };
  std::map<double, query::Bucket> cells;
  const auto bucket_at = [&](std::int64_t step) -> query::Bucket& {
    query::Bucket& bucket = cells.try_emplace(cell(step), query::Bucket{step, step}).first->second;
    bucket.first_step = std::min(bucket.first_step, step);
    bucket.last_step = std::max(bucket.last_step, step);
    return bucket;
  };
  std::uint64_t sequence = 0;
  for (const model::StepRecord& record : steps) {
    if (record.sequence > sequence + 1)
      bucket_at(record.step - 1).gap_steps += record.sequence - sequence - 1;
    sequence = record.sequence;
    const kernels::Partial& only = record.tensors[0].partial;
    query::Bucket& bucket = bucket_at(record.step);
    ++bucket.steps;
    widen(bucket.loss, record.loss.value_or(kNan));
    widen(bucket.loss_scale, record.scale_before.value_or(kNan));
    if (only.moments.count() > 0) widen(bucket.grad_norm, only.max / record.scale_before.value_or(1));
    bucket.non_finite_steps += only.pos_inf_count;
    bucket.non_finite_loss_steps += std::isnan(record.loss.value_or(0)) ? 1 : 0;
    bucket.skipped_steps += record.skipped == true ? 1 : 0;
    bucket.absent_steps += 1 - only.count;
  }
  query::Series series{width};
  for (const auto& [key, bucket] : cells) {
    if (key >= cell(range.from) && key <= cell(range.to)) series.buckets.push_back(bucket);
  }
  return series;
}

TEST_CASE_METHOD(History, "a series has each bucket's true extremes and counts at every zoom") {
  const std::int64_t stride = GENERATE(1, 1000);
  const Steps steps = eventful_run(stride);
  const auto sink = open();
  for (const model::StepRecord& step : steps) {
    sink->append(step);
    if (step.sequence % 333 == 0) sink->commit();
  }
  sink->commit();

  std::mt19937_64 random(3);
  for (int i = 0; i < 40; ++i) {
    const std::int64_t from = steps[random() % steps.size()].step;
    const auto length = static_cast<std::int64_t>(random() % (stride << (i % 14)));
    const query::StepRange range = i < 4 ? query::StepRange() : query::StepRange{from, from + length};
    const std::uint64_t buckets = 2 + random() % (2U << (random() % 11));
    const query::Series series = read().series(range, buckets);
    CAPTURE(range.from, range.to, buckets);
    CHECK(series.buckets.size() <= buckets);
    if (i >= 4)
      CHECK((series.width == 1 || series.width * (buckets - 1) <= 2 * static_cast<std::uint64_t>(length)));
    CHECK(query::to_json(series) == query::to_json(expected_series(steps, range, series.width)));
  }
}

TEST_CASE_METHOD(History, "the largest and smallest step numbers are ordinary steps") {
  const query::StepRange all{-model::kMaxStep, model::kMaxStep};
  Steps steps{record_of(all.from, {{"w", {1}}}), record_of(all.to, {{"w", {2}}})};
  steps[0].sequence = 2;
  steps[1].sequence = 3;
  record(steps);
  CHECK(read().series(all, 2).buckets.size() == 2);
  CHECK(read().tensors({.step = all.from}).tensors.at(0).figures.max == 1);
}

TEST_CASE_METHOD(History, "pages of steps add up to the steps of a range, in the order of recording") {
  const Steps steps = eventful_run(1);
  record(steps);
  std::vector<std::uint64_t> expected;
  for (const model::StepRecord& step : steps) {
    if (step.step >= 100 && step.step <= 3000) expected.push_back(step.sequence);
  }
  std::vector<std::uint64_t> found;
  query::StepsQuery page{{100, 3000}, 0, 700};
  for (auto rows = read().steps(page); !rows.empty(); rows = read().steps(page)) {
    CHECK(rows.size() <= page.limit);
    for (const query::StepRow& row : rows) found.push_back(page.after = row.sequence);
  }
  CHECK(found == expected);
}

TEST_CASE_METHOD(History, "a step number that was recorded twice shows its later tensors") {
  Steps steps{record_of(0, {{"w", {1}}}), record_of(1, {{"w", {2}}}), record_of(0, {{"w", {3}}})};
  steps[2].sequence = 3;
  record(steps);
  CHECK(read().steps({}).size() == 3);
  CHECK(read().tensors({.step = 0}).tensors.at(0).figures.max == 3);
  CHECK(read().tensors({}).step == 0);
}

TEST_CASE_METHOD(History, "a step whose detail was dropped keeps its totals and says so") {
  Steps steps{record_of(0, {{"w", {1}}}), record_of(1, {{"w", {kNan}}}), record_of(2, {{"w", {3}}})};
  steps[1].tensors.clear();
  steps[2].tensors.clear();
  steps[2].schema = std::make_shared<model::Schema>();
  record(steps);
  CHECK(read().tensors({}).step == 0);
  CHECK(read().tensors({.step = 1}).detail == Detail::dropped);
  CHECK(read().tensors({.step = 2}).nearest_whole_step == 0);
  CHECK(read().steps({}).at(2).grad_norm == 3);
  CHECK(read().alerts(0).at(0).tensor == "w");
}

TEST_CASE_METHOD(History, "a commit for every step does not make a block for every step") {
  const auto sink = open();
  for (int step = 0; step < 50; ++step) {
    sink->append(record_of(step, {{"w", {1}}}));
    sink->commit();
  }
  CHECK(read().steps({}).size() == 50);
  SQLite::Database file(files_of(kRunId).at(0).string());
  CHECK(file.execAndGet("SELECT (SELECT count(*) FROM steps) + (SELECT count(*) FROM details)").getInt() ==
        2);
}

TEST_CASE_METHOD(History, "retention keeps recent steps, steps around an alert and a sample, within budget") {
  constexpr int kSteps = 9000;  // about 5 KB each
  constexpr int kBadStep = 1234;
  std::mt19937_64 random(4);
  std::unique_ptr<daemon::RunSink> sink;
  for (int step = 0; step < kSteps; ++step) {
    if (step % 4000 == 0) {
      sink.reset();
      restart();
      sink = open("history: {detail_mb: 8}");
    }
    model::StepRecord record = record_of(step, {{"w", {step == kBadStep ? kNan : 1}}});
    record.tensors[0].bins = random_bins(random, 40);
    sink->append(record);
    if (step % 100 == 99) sink->commit();
  }

  const auto rows = read().steps({});
  REQUIRE(rows.size() == kSteps);
  const auto whole_in = [&](int from, int to) {
    return std::ranges::count(rows.begin() + from, rows.begin() + to, Detail::whole, &query::StepRow::detail);
  };
  CHECK(whole_in(kSteps - 300, kSteps) == 300);
  CHECK(whole_in(kBadStep - 16, kBadStep + 17) == 33);
  CHECK(whole_in(1500, 8400) > 0);
  CHECK(std::filesystem::file_size(files_of(kRunId).at(0)) < 9 << 20);

  const query::StepTensors thinned = read().tensors({.step = 0});
  CHECK(thinned.detail == Detail::thinned);
  CHECK(thinned.nearest_whole_step == std::ranges::find(rows, Detail::whole, &query::StepRow::detail)->step);
  CHECK(read().tensors({.step = kBadStep}).tensors.at(0).nan_count == 1);
}

}  // namespace
}  // namespace monitor::test
