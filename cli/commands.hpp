// monitorctl's commands. Each prints to standard output, and throws what went wrong.
#pragma once

#include "libmonitor/query/client.hpp"

namespace monitor::cli {

struct Options {
  bool json = false;
  std::vector<std::string> sockets;
  std::string run;
  std::string file;
  std::optional<std::int64_t> from;
  std::optional<std::int64_t> to;
  std::optional<std::int32_t> attempt;
  query::TensorsQuery tensors;
  std::vector<double> scales;
  std::string metric = query::GridQuery().metric;
  std::uint64_t buckets = 16;

  std::string output;
  std::string format;
  std::string table = "steps";
  std::optional<std::int64_t> every;
  bool packed = false;
  bool once = false;
  bool ascii = false;
  std::optional<int> gpu;
  bool send_alert = false;

  // Throws when it is backwards, or the run has no such attempt.
  [[nodiscard]] query::StepRange range_in(const query::RunRow& row) const;
  [[nodiscard]] bool wants(std::int64_t step) const { return step % every.value_or(1) == 0; }
};

// A line on standard error.
void note(const std::string& words);

// Prints the path of a file that has been written.
void announce_file(const std::filesystem::path& path, const Options& options);

void show_runs(const query::Client& client, const Options& options);
void show_run(const query::Client& client, const Options& options);
void show_steps(const query::Client& client, const Options& options);
void show_tensors(const query::Client& client, const Options& options);
void show_trend(const query::Client& client, const Options& options);
void show_ranks(const query::Client& client, const Options& options);
void show_scale(const query::Client& client, const Options& options);
void show_range(const query::Client& client, const Options& options);
void show_story(const query::Client& client, const Options& options);
void show_alerts(const query::Client& client, const Options& options);
void export_run(const query::Client& client, const Options& options);
void export_tensorboard(const query::Client& client, const query::RunRow& run, query::StepRange range,
                        const Options& options);
void write_report(const query::Client& client, const Options& options);
void watch_run(const query::Client& client, const Options& options);
void run_doctor(const query::Client& client, const Options& options);
void show_status(const query::Client& client, const Options& options);
void check_config(const query::Client& client, const Options& options);
void show_rules(const query::Client& client, const Options& options);
void replay_run(const query::Client& client, const Options& options);
void remove_run(const query::Client& client, const Options& options);
void stop_daemon(const query::Client& client, const Options& options);

}  // namespace monitor::cli
