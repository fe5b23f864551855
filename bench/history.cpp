// The size of long histories, and the time of every query that the dashboard makes, through a real daemon.
//
//   monitor-bench-history make FOLDER [whole]   writes the histories; `whole` takes no short cut, and an hour
//   monitor-bench-history time FOLDER           times queries on them
#include <cmath>
#include <ctime>
#include <functional>

#include "bench/gradient_sets.hpp"
#include "bench/long_history.hpp"
#include "bench/table.hpp"
#include "kernels/core/formatted.hpp"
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
        throw std::runtime_error(formatted("the spike at step {} is missing from {}", step, run.name));
      }
    }
  }
}

struct Time {
  double wall_ms = 0;
  double cpu_ms = 0;  // of the reader and the daemon together
};

double cpu_ms_of(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("the daemon is gone");
  }
  return static_cast<double>(used.tv_sec) * 1e3 + static_cast<double>(used.tv_nsec) / 1e6;
}

Time median_time(pid_t daemon, const std::function<void()>& ask) {
  std::vector<double> wall;
  std::vector<double> cpu;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const double used = cpu_ms_of(0) + cpu_ms_of(daemon);
    const auto start = os::Clock::now();
    ask();
    wall.push_back(std::chrono::duration<double, std::milli>(os::Clock::now() - start).count());
    cpu.push_back(cpu_ms_of(0) + cpu_ms_of(daemon) - used);
  }
  return {median(wall), median(cpu)};
}

void time_queries(const query::Client& client, const LongRun& run) {
  const std::string& id = run.id;
  const std::string name = tensor_name(run.spike_origin(0));
  const auto daemon = static_cast<pid_t>(client.status().pid);
  const auto print = [](const std::string& title, Time time) {
    print_row({title, formatted("{:.1f}", time.wall_ms), formatted("{:.1f}", time.cpu_ms)});
  };
  const auto once = [&](const std::string& title, const auto& ask) {
    print(title, median_time(daemon, ask));
  };
  const auto zooming = [&](const std::string& title, const auto& ask) {
    Time worst;
    for (const StepRange& view : views_of(run)) {
      const Time time = median_time(daemon, [&] { ask(view); });
      worst = {std::max(worst.wall_ms, time.wall_ms), std::max(worst.cpu_ms, time.cpu_ms)};
    }
    print(title + ", slowest view", worst);
  };
  print_header({run.name, "wall ms", "CPU ms"});
  once("Runs", [&] { return client.runs(); });
  once("Alerts", [&] { return client.alerts(id); });
  once("A step's row", [&] { return client.steps(id, {{run.steps / 2, run.steps / 2}}); });
  once("A step's tensors", [&] { return client.tensors(id, {.histograms = false}); });
  once("The same with their pooled histogram",
       [&] { return client.tensors(id, {.histograms = false, .pooled = true}); });
  once("One tensor at an old alert", [&] { return client.tensors(id, {run.spike_step(0), name}); });
  once("Decisions", [&] { return client.scale(id); });
  once("An alert's explanation", [&] { return client.explain(id, run.spike_step(0)); });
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
    std::cout << formatted("\n{}: {} steps of {} tensors in {} MB; the whole run's heat map has {} columns\n",
                           run.name, client.run(run.id).steps, run.tensors, fs::file_size(file) / 1'000'000,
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
