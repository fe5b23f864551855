#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/range.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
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
    lines.push_back(
        formatted("{} {} {}>{}", entry.step, name_of(entry.decision), entry.scale_before, entry.scale_after));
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
  CHECK(entries[0].reason == "2 clean steps in a row; 15.0 doublings of headroom left in float16");
  CHECK(entries[1].reason ==
        "2 non-finite elements in fc, the first at [1, 1]; scale too high: the last clean step had scale 8");
  CHECK(entries[1].tensor == "fc");
  CHECK(read().decisions(2).size() == 1);
}

TEST_CASE_METHOD(History, "an overflow in several tensors gives the total and the first tensor's part") {
  record({decided(record_of(0, {{"a", {1, kInf}}, {"b", {kNan, kNan}}}, 4), 2)});
  CHECK(read().decisions(0).at(0).reason ==
        "3 non-finite elements in 2 tensors, 1 of them in a, the first at [1]");
}

TEST_CASE_METHOD(History, "a scale that is too high is told from a NaN at every scale") {
  std::vector steps{clean(0, 1024), record_of(1, {{"w", {60000, kInf}}}, 1024), clean(2, 512)};
  for (int step = 3; step < 9; ++step) steps.push_back(bad(step, 4096 >> step));
  steps.push_back(clean(9, 8));
  steps.push_back(decided(record_of(10, {{"w", {60000, kNan}}}, 8), 4));
  steps.back().loss = kNan;
  record(steps);
  const auto entries = read().decisions(0);
  REQUIRE(entries.size() == 8);
  CHECK_THAT(entries[0].reason,
             EndsWith("scale too high: the finite values reach 60000, and float16 ends at 65504"));
  CHECK_THAT(entries[4].reason, !ContainsSubstring("scale"));
  CHECK_THAT(entries[5].reason,
             ContainsSubstring("NaN at every scale: 5 bad steps in a row since a clean one at scale 512"));
  CHECK_THAT(entries[7].reason, EndsWith("NaN at every scale: the loss itself is not finite"));
}

TEST_CASE_METHOD(History,
                 "backoffs from 2^32 before the first clean step are not called a NaN at every scale") {
  std::vector<model::StepRecord> steps;
  for (int step = 0; step <= 16; ++step)
    steps.push_back((step < 16 ? bad : clean)(step, std::ldexp(1, 32 - step)));
  record(steps);
  const auto entries = read().decisions(0);
  CHECK(std::ranges::count(entries, model::Decision::backoff, &model::ScaleDecision::decision) == 16);
  for (const auto& entry : entries) CHECK_THAT(entry.reason, !ContainsSubstring("every scale"));
}

TEST_CASE_METHOD(History, "a doubling after a rollback is a reset that names both steps") {
  model::StepRecord again = clean(1, 512);
  again.sequence = 4;
  record({clean(0, 256), clean(1, 256), clean(2, 256), again});
  REQUIRE(log_of(*this) == Lines{"1 reset 256>512"});
  CHECK_THAT(read().decisions(0)[0].reason, ContainsSubstring("resumed at step 1 after step 2"));
}

TEST_CASE("the narrow formats' limits are those of their specifications") {
  const auto limits = [](kernels::DType format) {
    const auto [vanishes, normal, largest, overflows] = model::limits_of(format);
    return std::vector{vanishes, normal, largest, overflows};
  };
  CHECK(limits(kernels::DType::float16) == std::vector<double>{0x1p-25, 0x1p-14, 65504, 65520});
  CHECK(limits(kernels::DType::float8_e5m2) == std::vector<double>{0x1p-17, 0x1p-14, 57344, 61440});
  CHECK(limits(kernels::DType::float8_e4m3) == std::vector<double>{0x1p-10, 0x1p-6, 448, 464});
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
