// The size of long histories, and the time of every query that the dashboard makes, through a real daemon.
//
//   monitor-bench-history make FOLDER [whole]   writes the histories; `whole` takes no short cut, and an hour
//   monitor-bench-history time FOLDER           times queries on them
#include <cmath>
#include <functional>

#include "bench/gradient_sets.hpp"
#include "bench/long_history.hpp"
#include "bench/table.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/query/client.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::bench {
namespace {

namespace fs = std::filesystem;
using query::StepRange;

constexpr int kRepeats = 5;
constexpr std::uint64_t kPlotBuckets = 2048;
constexpr std::uint64_t kMapBuckets = 1024;

std::vector<LongRun> long_runs() {
  return {{"0000000000000300", "long", 1'000'000, 300, 3000},
          {"0000000000005000", "wide", 10'000, 5000, 250}};
}

// Every zoom by factors of two, at the run's end and about its first and a late spike.
std::vector<StepRange> views_of(const LongRun& run) {
  std::vector<StepRange> views{{}};
  for (std::int64_t length = run.steps / 2; length > 20; length /= 2) {
    views.push_back({run.steps - length, run.steps});
    for (const std::int64_t step : {run.spike_step(0), run.spike_step(37)}) {
      views.push_back({step - length / 2, step + length / 2});
    }
  }
  return views;
}

// A spike of one step must show in its own tensor's row at every zoom.
void check_spikes(const query::Client& client, const LongRun& run) {
  for (const StepRange& view : views_of(run)) {
    const query::Grid grid = client.grid(run.id, {.range = view, .buckets = kMapBuckets});
    for (std::int64_t spike = 0; run.spike_step(spike) < run.steps; ++spike) {
      const std::int64_t step = run.spike_step(spike);
      if (step < view.from || step > view.to) continue;
      const auto column = std::ranges::lower_bound(grid.columns, step, {}, &query::Column::last_step);
      const auto row =
          std::span(grid.min).subspan(grid.cell(run.spike_origin(spike), 0), grid.columns.size());
      const float peak = grid.max.at(grid.cell(run.spike_origin(spike), column - grid.columns.begin()));
      if (column->first_step > step || !(peak > std::ranges::min(row) * LongRun::kSpike / 2)) {
        throw std::runtime_error(std::format("the spike at step {} is missing from {}", step, run.name));
      }
    }
  }
}

double median_ms(const std::function<void()>& ask) {
  std::vector<double> times;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const auto start = os::Clock::now();
    ask();
    times.push_back(std::chrono::duration<double, std::milli>(os::Clock::now() - start).count());
  }
  return median(times);
}

void time_queries(const query::Client& client, const LongRun& run) {
  const std::string& id = run.id;
  const std::string name = tensor_name(run.spike_origin(0));
  const auto once = [](const std::string& title, const auto& ask) {
    const std::string ms = std::format("{:.1f}", median_ms(ask));
    print_row({title, ms, ms});
  };
  const auto zooming = [&](const std::string& title, const auto& ask) {
    std::vector<double> times;
    for (const StepRange& view : views_of(run)) times.push_back(median_ms([&] { ask(view); }));
    print_row({title, std::format("{:.1f}", median(times)), std::format("{:.1f}", std::ranges::max(times))});
  };
  print_header({run.name, "usual view, ms", "slowest view, ms"});
  once("Runs", [&] { return client.runs(); });
  once("Alerts", [&] { return client.alerts(id); });
  once("A step's row", [&] { return client.steps(id, {{run.steps / 2, run.steps / 2}}); });
  once("A step's tensors", [&] { return client.tensors(id, {.histograms = false}); });
  once("The same with histograms", [&] { return client.tensors(id); });
  once("One tensor at an old alert", [&] { return client.tensors(id, {run.spike_step(0), name}); });
  once("A thinned step", [&] { return client.tensors(id, {run.steps / 3}); });
  zooming("Step totals", [&](StepRange view) { return client.series(id, view, kPlotBuckets); });
  zooming("Scalars", [&](StepRange view) { return client.scalars(id, view, kPlotBuckets); });
  zooming("Heat map",
          [&](StepRange view) { return client.grid(id, {.range = view, .buckets = kMapBuckets}); });
  zooming("Sparklines", [&](StepRange view) { return client.grid(id, {.range = view, .buckets = 64}); });
  zooming("One tensor's metric",
          [&](StepRange view) { return client.grid(id, {"std", view, kMapBuckets, name}); });
  zooming("One tensor's histogram and bands", [&](StepRange view) {
    return client.distribution(id, {.name = name, .range = view, .buckets = kMapBuckets});
  });
}

void time_all(const fs::path& folder) {
  const test::Sandbox own_daemon;
  fs::create_directories(own_daemon.paths().history);
  const query::Client client;
  for (const LongRun& run : long_runs()) {
    const fs::path file = fs::canonical(folder / (run.id + ".db"));
    fs::create_symlink(file, own_daemon.paths().history / file.filename());
    check_spikes(client, run);
    std::cout << std::format(
        "\n{}: {} steps of {} tensors in {} MB; the whole run's heat map has {} columns\n", run.name,
        client.run(run.id).steps, run.tensors, fs::file_size(file) / 1'000'000,
        client.grid(run.id, {.buckets = kMapBuckets}).columns.size());
    time_queries(client, run);
  }
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool is_whole = words.size() == 3 && words[2] == "whole";
  if ((words.size() == 2 || is_whole) && words[0] == "make") {
    std::filesystem::create_directories(words[1]);
    for (const LongRun& run : long_runs()) write_history(run, words[1], is_whole);
  } else if (words.size() == 2 && words[0] == "time") {
    time_all(words[1]);
  } else {
    throw std::runtime_error("usage: make FOLDER [whole] | time FOLDER");
  }
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-history: " << error.what() << '\n';
  return 1;
}
