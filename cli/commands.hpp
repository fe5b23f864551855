// monitorctl's commands. Each prints to standard output, and throws what went wrong.
#pragma once

#include "libmonitor/query/client.hpp"

namespace monitor::cli {

struct Options {
  bool json = false;
  std::string socket;
  std::string run;
  std::string file;
  std::optional<std::int64_t> from;
  std::optional<std::int64_t> to;
  std::optional<std::int32_t> attempt;
  query::TensorsQuery tensors;
};

void show_runs(const query::Client& client, const Options& options);
void show_run(const query::Client& client, const Options& options);
void show_steps(const query::Client& client, const Options& options);
void show_tensors(const query::Client& client, const Options& options);
void show_scale(const query::Client& client, const Options& options);
void show_alerts(const query::Client& client, const Options& options);
void show_status(const query::Client& client, const Options& options);
void check_config(const query::Client& client, const Options& options);
void remove_run(const query::Client& client, const Options& options);
void stop_daemon(const query::Client& client, const Options& options);

}  // namespace monitor::cli
