// float64 and FP8 from a trainer's tensors to what monitorctl prints.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

template <typename T>
std::shared_ptr<T> array_of(Rig& rig, const std::vector<T>& values) {
  std::shared_ptr<T> array = rig.array<T>(values.size());
  rig.copy(array.get(), values.data(), values.size() * sizeof(T));
  return array;
}

std::string printed(std::vector<std::string> words) {
  words.insert(words.begin(), "monitorctl");
  const Outcome outcome = run(words);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

}  // namespace

TEMPLATE_TEST_CASE("FP8 gradients are scanned, unscaled and stored", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = GENERATE(MONITOR_PLACEMENT_DAEMON, MONITOR_PLACEMENT_IN_PROCESS);
  const auto bytes = array_of<std::uint8_t>(*rig, {0xFF, 0x78, 0x7E, 0x7F, 0x01, 0xFC, 0xFF});
  Run run("fp8", {.placement = placement});
  run.step({{{"e4m3", bytes.get() + 1, MONITOR_FLOAT8_E4M3, {4}, rig->device()},
             {"e5m2", bytes.get() + 1, MONITOR_FLOAT8_E5M2, {5}, rig->device()}}},
           {.stream = rig->stream(), .loss_scale = 4.0});
  CHECK(run.wait_verdict().non_finite_count == 4);
  run.close();

  CHECK((rig->reader.steps("fp8").at(0).placement == "daemon") == (placement == MONITOR_PLACEMENT_DAEMON));
  const auto tensors = rig->reader.tensors("fp8").tensors;
  CHECK(tensors.at(0).figures.max == 448 / 4);
  CHECK((tensors.at(0).nan_count == 1U && tensors.at(0).pos_inf_count == 0U &&
         tensors.at(0).subnormal_count == 1U));
  CHECK(tensors.at(1).figures.max == 32768 / 4);
  CHECK((tensors.at(1).nan_count == 2U && tensors.at(1).neg_inf_count == 1U));
  CHECK_THAT(printed({"tensors", "fp8"}),
             ContainsSubstring("float8_e4m3") && ContainsSubstring("float8_e5m2"));
}

TEMPLATE_TEST_CASE("float64 gradients keep their range all the way to monitorctl", "", Cpu, Gpu) {
  const auto rig = TestType::rig();
  const auto placement = GENERATE(MONITOR_PLACEMENT_DAEMON, MONITOR_PLACEMENT_IN_PROCESS);
  constexpr double kLargest = std::numeric_limits<double>::max();
  const auto values = array_of<double>(*rig, {3e250, -4e250, 3e-310, 4e-310, kLargest, -kLargest});
  Run run("wide", {.placement = placement});
  const auto norm_of_step = [&](int pair, double scale) {
    run.step({{{"g", values.get() + 2 * pair, MONITOR_FLOAT64, {2}, rig->device()}}},
             {.stream = rig->stream(), .loss_scale = scale});
    const Verdict verdict = run.wait_verdict();
    CHECK(verdict.non_finite_count == 0);
    return verdict.grad_norm;
  };
  const std::array norms{norm_of_step(0, 2), norm_of_step(1, 1), norm_of_step(2, 0.5)};
  run.close();
  CHECK(std::abs(norms[0] / 2.5e250 - 1) < 1e-12);
  CHECK(std::abs(norms[1] / 5e-310 - 1) < 1e-12);
  CHECK(norms[2] == INFINITY);

  const auto steps = rig->reader.steps("wide");
  for (int step = 0; step < 3; ++step) CHECK(steps.at(step).grad_norm == norms[step]);
  const auto huge = rig->reader.tensors("wide", {.step = 0}).tensors.at(0);
  CHECK(std::abs(huge.figures.std.value() / 1.75e250 - 1) < 1e-9);
  CHECK(huge.figures.variance == INFINITY);
  CHECK((huge.histogram.value().edges.front() == -2e250 && huge.histogram.value().edges.back() == 1.5e250));
  CHECK(rig->reader.tensors("wide", {.step = 1}).tensors.at(0).subnormal_count == 2U);

  CHECK_THAT(printed({"tensors", "wide", "--step", "0"}),
             ContainsSubstring("float64") && ContainsSubstring("2.5e+250"));
  const auto beyond = nlohmann::json::parse(printed({"tensors", "wide", "--step", "2", "--json"})).at(0);
  CHECK((beyond.at("max").is_null() && beyond.at("max_non_finite") == "inf"));
  CHECK(beyond.at("histogram").at("edges").back().get<double>() == kLargest);
  for (const char* command : {"steps", "alerts"})
    CHECK(nlohmann::json::accept(printed({command, "wide", "--json"})));
}

}  // namespace monitor::test
