// `doctor`: can this user watch a run on this machine?

#include <algorithm>
#include <iostream>

#include "cli/checkup.hpp"
#include "cli/commands.hpp"
#include "cli/table.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/folder.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::cli {
namespace fs = std::filesystem;
namespace {

using enum Verdict;

constexpr double kGigabyte = 1e9;
constexpr double kComfortableBytes = 2 * kGigabyte;  // a run of a million steps
constexpr double kLeastBytes = 0.1 * kGigabyte;

// The history's folder, or the one that it will be made under.
fs::path nearest_existing(fs::path folder) {
  for (std::error_code ignored; !fs::exists(folder, ignored);) folder = folder.parent_path();
  return folder;
}

Check check_history(const fs::path& history) {
  const fs::path folder = nearest_existing(history);
  if (const auto failure = os::try_writing_in(folder)) {
    return {"history", problem,
            formatted("cannot {} in {}: {}; set MONITOR_DIR to another folder", failure->deed,
                      folder.string(), failure->cause.message())};
  }
  const bool is_shared =
      (fs::status(folder).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none;
  if (folder == history && is_shared) {
    return {"history", warning, formatted("other users can enter {}: run chmod 700 on it", history.string())};
  }
  return {"history", ok, history.string() + " takes writes and locks"};
}

Check check_disk(const fs::path& history) {
  const auto free = static_cast<double>(fs::space(nearest_existing(history)).available);
  const std::string words = formatted("{:.1f} GB are free", free / kGigabyte);
  if (free >= kComfortableBytes) return {"disk", ok, words};
  return {"disk", free < kLeastBytes ? problem : warning,
          words + ", and a long run takes up to 2: `monitorctl remove` old runs, or move MONITOR_DIR"};
}

Check check_sockets(const os::Paths& paths) {
  paths.prepare_runtime();
  return {"sockets", ok, paths.runtime.string() + " is private"};
}

Check check_daemon(const query::Client& client) {
  const query::Status status = client.status();
  const std::string words = formatted("monitord {}, pid {}", status.version, status.pid);
  if (status.version == MONITOR_VERSION_TEXT) return {"daemon", ok, words + "; its log is " + status.log};
  return {"daemon", warning,
          words + ", is of another release: run `monitorctl stop` once its runs have ended"};
}

Check check_runs(const query::Client& client) {
  const std::vector<query::RunRow> runs = client.runs();
  const auto damaged = std::ranges::count(runs, query::RunState::damaged, &query::RunRow::state);
  if (damaged == 0) return {"runs", ok, formatted("{}, none damaged", runs.size())};
  return {"runs", warning,
          formatted("{} of {} cannot be read: `monitorctl runs` says why", damaged, runs.size())};
}

Check check_config_file(const query::Client& client, const std::string& file) {
  if (file.empty()) return {"config", ok, "the built-in one, since MONITOR_CONFIG is not set"};
  return {"config", ok, file + " gives " + model::counted(client.check_config(file).size(), "rule")};
}

void check_environment(std::vector<Check>& checks) {
  if (os::is_disabled())
    checks.push_back({"environment", warning, "MONITOR_DISABLE is set, so nothing is recorded"});
  ::unsetenv("MONITOR_DISABLE");  // for the trials
  for (const char* name : {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"}) {
    if (!os::environment(name).contains("cudaMallocAsync")) continue;
    checks.push_back({"environment", warning,
                      formatted("{} chooses cudaMallocAsync, which trainers scan in process", name)});
  }
}

std::vector<Check> examine(const query::Client& client, const Options& options) {
  std::vector<Check> checks;
  const auto attempt = [&](const char* name, const auto& check) {
    try {
      checks.push_back(check());
    } catch (const std::exception& error) {
      checks.push_back({name, problem, error.what()});
    }
    return checks.back().status != problem;
  };
  const std::string config = os::environment("MONITOR_CONFIG");
  check_environment(checks);
  attempt("history", [] { return check_history(os::Paths::resolve().history); });
  attempt("disk", [] { return check_disk(os::Paths::resolve().history); });
  attempt("sockets", [] { return check_sockets(os::Paths::resolve()); });
  if (attempt("daemon", [&] { return check_daemon(client); })) {
    attempt("runs", [&] { return check_runs(client); });
    attempt("config", [&] { return check_config_file(client, config); });
  }
  attempt("host ipc", [] { return try_hand_off(std::nullopt); });
  std::ranges::move(check_gpus(), std::back_inserter(checks));
  if (options.gpu) attempt("cuda ipc", [&] { return try_hand_off(options.gpu); });
  if (options.send_alert) attempt("receivers", [&] { return try_receivers(config); });
  return checks;
}

}  // namespace

void run_doctor(const query::Client& client, const Options& options) {
  if (!options.sockets.empty())
    throw std::runtime_error("doctor examines this machine: run it where the trainer runs");
  const std::vector<Check> checks = examine(client, options);
  Table table({"CHECK", "STATUS", "DETAIL"});
  std::string json;
  for (const Check& each : checks) {
    table.add({each.check, std::string(model::name_of(each.status)), each.detail});
    json += formatted(R"({}{{"check":"{}","status":"{}","detail":{}}})", json.empty() ? "[\n" : ",\n",
                      each.check, model::name_of(each.status), query::to_json(each.detail));
  }
  options.json ? void(std::cout << json << "\n]\n") : table.print();
  if (const auto problems = std::ranges::count(checks, problem, &Check::status); problems > 0) {
    throw std::runtime_error("found " + model::counted(problems, "problem"));
  }
}

}  // namespace monitor::cli
