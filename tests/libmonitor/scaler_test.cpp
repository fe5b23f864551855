#include <monitor/scaler.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

monitor_scaler scaler_of(const json& recording) {
  const std::map<std::string, monitor_policy> policies{{"torch", MONITOR_POLICY_TORCH},
                                                       {"megatron", MONITOR_POLICY_MEGATRON},
                                                       {"deepspeed", MONITOR_POLICY_DEEPSPEED}};
  monitor_scaler scaler = monitor_scaler_for(policies.at(recording.at("policy")));
  const json& settings = recording.at("settings");
  scaler.scale = settings.value("init_scale", scaler.scale);
  scaler.growth_interval = settings.value("growth_interval", scaler.growth_interval);
  scaler.growth_factor = settings.value("growth_factor", scaler.growth_factor);
  scaler.backoff_factor = settings.value("backoff_factor", scaler.backoff_factor);
  scaler.hysteresis = settings.value("hysteresis", scaler.hysteresis);
  scaler.min_scale = settings.value("min_scale", scaler.min_scale);
  scaler.consecutive_hysteresis = settings.value("consecutive_hysteresis", false) ? 1 : 0;
  return scaler;
}

// How many of `steps` steps with this norm are skipped.
int spikes_among(monitor_scaler& scaler, int steps, double norm) {
  int spikes = 0;
  for (int step = 0; step < steps; ++step) {
    spikes += monitor_scaler_is_spike(&scaler, norm);
    monitor_scaler_note_norm(&scaler, norm);
  }
  return spikes;
}

}  // namespace

// Each line holds the scales that PyTorch 2.13, Megatron-LM or DeepSpeed gave. X is a step that overflowed,
// and "raise" is where the scaler gave up.
TEST_CASE("each policy gives the scales of the library that it comes from") {
  std::ifstream recordings(MONITOR_RECORDED_SCALES);
  int cases = 0;
  for (std::string line; std::getline(recordings, line); ++cases) {
    const json recording = json::parse(line);
    monitor_scaler scaler = scaler_of(recording);
    json scales;
    for (const char step : recording.at("steps").get<std::string>()) {
      monitor_scaler_advance(&scaler, step == 'X' ? 1 : 0);
      scales.push_back(scaler.gave_up != 0 ? json("raise") : json(scaler.scale));
      if (scaler.gave_up != 0) break;
    }
    CAPTURE(cases);
    CHECK(scales == recording.at("scales"));
  }
  CHECK(cases == 28);
}

TEST_CASE("a constant scale outlasts overflows and clean steps") {
  monitor_scaler scaler = monitor_scaler_for(MONITOR_POLICY_CONSTANT);
  scaler.scale = 128;
  for (int step = 0; step < 5000; ++step) monitor_scaler_advance(&scaler, step < 3 ? 1 : 0);
  CHECK((scaler.scale == 128 && scaler.gave_up == 0));
}

TEST_CASE("a spike is a norm far above the recent ones") {
  monitor_scaler scaler = monitor_scaler_default();
  scaler.spike_factor = 5;
  SECTION("only when asked for") {
    scaler.spike_factor = 0;
    CHECK(spikes_among(scaler, 100, 1) + spikes_among(scaler, 1, 1e30) == 0);
  }
  SECTION("and not while warming up, which zero and NaN do not advance") {
    CHECK(spikes_among(scaler, 100, 0) + spikes_among(scaler, 100, NAN) + spikes_among(scaler, 19, 1) == 0);
    CHECK(spikes_among(scaler, 1, 1e3) == 0);
  }
  SECTION("and a huge one does not hide the next") {
    CHECK(spikes_among(scaler, 100, 2) + spikes_among(scaler, 1, 10) == 0);
    CHECK(spikes_among(scaler, 1, INFINITY) + spikes_among(scaler, 1, 1e30) + spikes_among(scaler, 1, 14) ==
          3);
  }
  SECTION("but a lasting rise is accepted") {
    spikes_among(scaler, 100, 1);
    CHECK(spikes_among(scaler, 1000, 100) == 39);  // the limit starts at 5 and grows by 8% a step
  }
}
