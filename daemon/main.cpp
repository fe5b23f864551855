#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "daemon/config/config.hpp"
#include "daemon/entrance.hpp"
#include "daemon/log.hpp"
#include "daemon/notify/notifier.hpp"
#include "daemon/process.hpp"
#include "daemon/runs/orphans.hpp"
#include "daemon/worker/pool.hpp"
#include "daemon/worker/worker.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/home.hpp"

namespace monitor::daemon {
namespace {

struct Options {
  std::string directory;
  std::string config;
  std::string prometheus;
  bool detach = false;
  unsigned idle_exit_s = 60;
  std::string worker;
};

int serve(const Options& options) {
  const os::Paths paths = os::Paths::resolve(options.directory);
  // A daemon that a trainer starts must not impose that trainer's config on others.
  const std::string config =
      options.config.empty() && !options.detach ? os::environment("MONITOR_CONFIG") : options.config;
  const auto default_config = os::full_path(config);
  ::umask(S_IRWXG | S_IRWXO);
  allow_many_descriptors();
  if (options.detach) close_inherited_descriptors();
  os::Descriptor lock = claim(paths);
  if (!lock && options.detach) return EXIT_SUCCESS;
  if (!lock)
    throw std::runtime_error("a daemon serves " + paths.history.string() +
                             " already; `monitorctl stop` ends it");
  options.detach ? detach(paths) : publish_pid(paths, ::getpid());
  const os::Descriptor signals = watch_stop_signals();

  Runs runs(paths.history, default_config);
  Jobs jobs(runs);
  notify::Notifier notifier(jobs, paths, options.prometheus);
  Orphans orphans(notifier, runs, paths.runtime);
  WorkerPool pool;
  const auto workers = [&] {
    std::vector<WorkerStatus> rows;
    for (const auto& [device, pid] : pool.running()) rows.push_back({pid, device});
    return rows;
  };
  Entrance entrance(paths, lock, jobs, {workers, [] { ::kill(::getpid(), SIGTERM); }}, orphans,
                    std::bind_front(&WorkerPool::attach, &pool));
  if (options.detach) log_to_file(paths);
  spdlog::info("monitord {} serves {}", MONITOR_VERSION_TEXT, paths.history.string());
  // Only now, since our starter takes whatever is logged earlier for a complaint.
  notifier.take_over([&](const std::filesystem::path& file) {
    return load_config(file.empty() ? default_config : file).notify.receivers;
  });
  orphans.start_looking();

  for (auto last_busy = os::Clock::now();;) {
    const unsigned readable = protocol::wait_readable({signals.get(), entrance.clients().descriptor()},
                                                      std::chrono::milliseconds(250));
    if ((readable & 1U) != 0) break;
    if ((readable & 2U) != 0) entrance.clients().accept();
    if (!entrance.keep_open(options.detach)) break;
    const bool has_workers = !pool.running().empty();
    if (has_workers || notifier.is_busy()) last_busy = os::Clock::now();
    // A trainer of another protocol does not count, since it waits for this daemon to leave.
    const auto idle =
        os::Clock::now() - std::max({last_busy, runs.last_connected(), entrance.last_request()});
    if (options.detach && idle > std::chrono::seconds(options.idle_exit_s)) break;
  }
  spdlog::info("stopping");
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace monitor::daemon

int main(int argc, char** argv) try {
  monitor::daemon::Options options;
  CLI::App app(
      "Scans, judges and stores the steps of training runs. Trainers and readers start it by themselves.",
      "monitord");
  app.set_version_flag("--version", MONITOR_VERSION_TEXT);
  app.add_option("--dir", options.directory, "The history's folder (default: MONITOR_DIR)");
  app.add_option("--config", options.config, "The config of runs that name none (default: MONITOR_CONFIG)");
  app.add_option("--prometheus", options.prometheus, "Show every run to Prometheus here")
      ->type_name("[ADDRESS:]PORT");
  auto* detach = app.add_flag("--detach", options.detach, "Run in the background, and exit when idle");
  app.add_option("--idle-exit", options.idle_exit_s, "Seconds without trainer or reader that count as idle")
      ->needs(detach)
      ->capture_default_str();
  app.add_option("--worker", options.worker)->group("");
  CLI11_PARSE(app, argc, argv);

  monitor::daemon::start_logging();
  if (!options.worker.empty()) monitor::daemon::run_worker(options.worker);
  return monitor::daemon::serve(options);
} catch (const std::exception& error) {
  std::cerr << "monitord: " << error.what() << '\n';
  return EXIT_FAILURE;
}
