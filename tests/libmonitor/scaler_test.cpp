#include <monitor/scaler.h>

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

// Each line holds the scales that PyTorch 2.13's GradScaler gave, where X is a step that overflowed.
TEST_CASE("the torch policy gives the scales that PyTorch gives") {
  std::ifstream recordings(MONITOR_TORCH_SCALES);
  int cases = 0;
  for (std::string line; std::getline(recordings, line); ++cases) {
    const auto recording = nlohmann::json::parse(line);
    const auto& settings = recording.at("settings");
    monitor_scaler scaler = monitor_scaler_default();
    scaler.scale = settings.value("init_scale", scaler.scale);
    scaler.growth_interval = settings.value("growth_interval", scaler.growth_interval);
    scaler.growth_factor = settings.value("growth_factor", scaler.growth_factor);
    scaler.backoff_factor = settings.value("backoff_factor", scaler.backoff_factor);

    std::vector<double> scales;
    for (const char step : recording.at("steps").get<std::string>()) {
      monitor_scaler_advance(&scaler, step == 'X' ? 1 : 0);
      scales.push_back(scaler.scale);
    }
    CAPTURE(settings.dump());
    CHECK(scales == recording.at("scales").get<std::vector<double>>());
  }
  CHECK(cases == 10);
}
