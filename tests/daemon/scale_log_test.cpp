#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <format>

#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Lines = std::vector<std::string>;

model::StepRecord clean(std::int64_t step, double scale) { return record_of(step, {{"w", {1}}}, scale); }

model::StepRecord bad(std::int64_t step, double scale) {
  return record_of(step, {{"ok", {1}}, {"fc", {1, 1, 1, 1, kInf, kNan}, {2, 3}}}, scale);
}

model::StepRecord decided(model::StepRecord record, double scale_after) {
  record.scale_after = scale_after;
  return record;
}

Lines log_of(const History& history) {
  Lines lines;
  for (const model::ScaleDecision& entry : history.read().decisions(0)) {
    lines.push_back(std::format("{} {} {}>{}", entry.step, name_of(entry.decision), entry.scale_before,
                                entry.scale_after));
  }
  return lines;
}

TEST_CASE_METHOD(History, "the scale log is the same whether the scale after a step is told or inferred") {
  std::vector steps{clean(0, 8), clean(1, 8), bad(2, 16), bad(3, 8), clean(4, 8)};
  if (GENERATE(false, true)) {
    for (std::size_t i = 0; i + 1 < steps.size(); ++i) steps[i].scale_after = steps[i + 1].scale_before;
  }
  record(steps);
  REQUIRE(log_of(*this) == Lines{"1 grow 8>16", "2 backoff 16>8", "3 hold 8>8"});
  const auto entries = read().decisions(0);
  CHECK(entries[0].reason == "2 clean steps in a row");
  CHECK(entries[1].reason == "2 non-finite elements in fc, the first at [1, 1]");
  CHECK(entries[1].tensor == "fc");
  CHECK(read().decisions(2).size() == 1);
}

TEST_CASE_METHOD(History, "an overflow in several tensors gives the total and the first tensor's part") {
  record({decided(record_of(0, {{"a", {1, kInf}}, {"b", {kNan, kNan}}}, 4), 2)});
  CHECK(read().decisions(0).at(0).reason ==
        "3 non-finite elements in 2 tensors, 1 of them in a, the first at [1]");
}

TEST_CASE_METHOD(History, "a change of scale that no step explains is a reset") {
  record({clean(0, 256), clean(1, 65536), clean(2, 1024), decided(clean(3, 1024), 1024), clean(4, 2048),
          clean(9, 4096)});
  CHECK(log_of(*this) ==
        Lines{"1 reset 256>65536", "2 reset 65536>1024", "4 reset 1024>2048", "9 reset 2048>4096"});
  CHECK(read().decisions(3).at(0).reason == "the scale changed during 4 lost steps");
}

TEST_CASE_METHOD(History, "a backoff is inferred across a restart of the daemon, and a skip never is") {
  {
    const auto sink = open();
    sink->append(bad(0, 16));
    sink->commit();
  }
  restart();
  record({clean(1, 8)});
  REQUIRE(log_of(*this) == Lines{"0 backoff 16>8"});
  CHECK(read().decisions(0)[0].tensor == "fc");
  CHECK_FALSE(read().steps({}).at(0).skipped.has_value());
}

TEST_CASE_METHOD(History, "a scale of 0 or NaN is logged once and divides nothing") {
  record({decided(bad(0, 1), 0), clean(1, 0), clean(2, kNan), clean(3, kNan)});
  CHECK(log_of(*this) == Lines{"0 backoff 1>0", "2 reset 0>nan"});
  CHECK(read().steps({}).at(1).grad_norm == 1);
}

}  // namespace
}  // namespace monitor::test
