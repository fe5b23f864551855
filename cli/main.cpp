// monitorctl: reads runs, live or finished, through a daemon.
#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "cli/commands.hpp"
#include "libmonitor/model/spelling.hpp"
#include "libmonitor/query/unfinished.hpp"

namespace monitor::cli {
namespace {

constexpr std::string_view kPrefix = "monitorctl: ";
constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

using Command = void (*)(const query::Client&, const Options&);

// CLI11's own conversion would read 010 as 8.
void add_step_option(CLI::App* command, const std::string& name, std::optional<std::int64_t>& step,
                     const std::string& help) {
  const auto read = [name, &step](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), step.emplace());
    if (error != std::errc() || *end != '\0')
      throw CLI::ValidationError(name, "'" + text + "' is not a step number");
  };
  command->add_option_function<std::string>(name, read, help)->type_name("N");
}

void add_range_options(CLI::App* command, Options& options) {
  add_step_option(command, "--from", options.from, "The first step");
  add_step_option(command, "--to", options.to, "The last step");
  command->add_option("--attempt", options.attempt, "Only this attempt of a resumed run")->type_name("N");
}

void add_export_options(CLI::App* command, Options& options) {
  command
      ->add_option("-o,--output", options.output, "A file, or TensorBoard's folder; default: standard output")
      ->type_name("PATH");
  command->add_option("--format", options.format, "Default: jsonl for a file named so, else csv")
      ->check(CLI::IsMember({"csv", "jsonl", "tensorboard"}));
  command->add_option("--table", options.table, "What csv and jsonl hold; default: steps")
      ->check(CLI::IsMember({"steps", "tensors", "scale", "alerts"}));
  add_range_options(command, options);
  command->add_option("--every", options.every, "Only steps whose number is a multiple of this")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->type_name("N");
  command->add_option("--name", options.tensors.name, "Only this tensor");
}

void declare(CLI::App& app, Options& options, Command& chosen) {
  app.set_version_flag("--version", "monitorctl " MONITOR_VERSION_TEXT);
  app.add_flag("--json", options.json, "Print one JSON array");
  app.add_option("--connect", options.sockets,
                 "Ask the daemon at this socket; repeat it to merge a job's nodes")
      ->allow_extra_args(false)
      ->type_name("SOCKET");
  app.fallthrough()->require_subcommand(0, 1);

  const auto add = [&](const char* name, Command command, const char* help) {
    return app.add_subcommand(name, help)->callback([&chosen, command] { chosen = command; });
  };
  const auto add_for_run = [&](const char* name, Command command, const char* help) {
    CLI::App* added = add(name, command, help);
    added->add_option("RUN", options.run, "An id, or a name for the newest run of that name")->required();
    return added;
  };
  add("runs", show_runs, "List the runs, oldest first");
  add_for_run("show", show_run, "A run's command, host and job, and how it ended");
  CLI::App* steps = add_for_run("steps", show_steps, "Loss, scale and norm of each step");
  add_range_options(steps, options);
  steps->add_flag("--packed", options.packed)->group("");  // for libmonitor.history
  CLI::App* tensors = add_for_run("tensors", show_tensors, "Each tensor's figures at one step");
  add_step_option(tensors, "--step", options.tensors.step, "The step; default: the latest");
  tensors->add_option("--name", options.tensors.name, "Only this tensor");
  tensors->add_option("--attempt", options.attempt, "Default: the last that has the step")->type_name("N");
  CLI::App* trend = add_for_run("trend", show_trend, "Each tensor's extremes over time, also where thinned");
  trend->add_option("--name", options.tensors.name, "Only this tensor");
  trend->add_option("--metric", options.metric, "A figure of a tensor")->capture_default_str();
  trend->add_option("--buckets", options.buckets, "The most rows for a tensor")->capture_default_str();
  add_range_options(trend, options);
  add_range_options(add_for_run("ranks", show_ranks, "Each rank of a job, step by step"), options);
  add_for_run("scale", show_scale, "The loss-scale decisions and their reasons");
  CLI::App* range = add_for_run("range", show_range, "What would underflow or overflow in float16 and FP8");
  add_step_option(range, "--step", options.tensors.step, "The step; default: the latest");
  range->add_option("--name", options.tensors.name, "Only this tensor");
  range
      ->add_option("--scale", options.scales,
                   "At these scales; default: the one in force, and the highest that fits")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::Range(1e-300, 1e300).description(""))
      ->type_name("X");
  CLI::App* story = add_for_run("explain", show_story, "What went wrong first, where, and what to try");
  add_step_option(story, "--step", options.tensors.step, "The step; default: the whole run");
  for (CLI::App* command : {range, story}) {
    command->add_option("--attempt", options.attempt, "Default: the last that has the step")->type_name("N");
  }
  add_for_run("alerts", show_alerts, "The alerts");
  add_export_options(add_for_run("export", export_run, "Write CSV, JSON Lines or TensorBoard events"),
                     options);
  CLI::App* report = add_for_run("report", write_report, "Write one HTML page with the story and the plots");
  report->add_option("-o,--output", options.output, "Default: report-ID.html; - is standard output")
      ->type_name("FILE");
  add_step_option(report, "--step", options.tensors.step, "The step to explain; default: the whole run");
  add_range_options(report, options);
  CLI::App* watch = add("watch", watch_run, "A live view in the terminal");
  watch->add_option("RUN", options.run, "Default: whichever is the newest");
  watch->add_flag("--once", options.once, "Print one screen and exit");
  watch->add_flag("--ascii", options.ascii, "Plot without Unicode");
  CLI::App* doctor = add("doctor", run_doctor, "Check the driver, IPC, permissions and disk");
  doctor
      ->add_option("--gpu", options.gpu, "Also hand a tensor on this GPU to a daemon, which takes 1 GB of it")
      ->type_name("INDEX");
  doctor->add_flag("--send-alert", options.send_alert,
                   "Also send a test alert to the receivers of MONITOR_CONFIG");
  add("status", show_status, "The daemon, its workers, and where each connected run is scanned");
  add("check-config", check_config, "Check a config and list the rules that it gives")
      ->add_option("FILE", options.file, "A YAML file")
      ->required();
  add_for_run("rules", show_rules, "The rules in force");
  add_for_run("replay", replay_run, "The alerts that a config would have raised; nothing is stored or sent")
      ->add_option("--config", options.file, "A YAML file; default: the run's own config")
      ->type_name("FILE");
  add_for_run("remove", remove_run, "Delete a run that has ended");
  add("stop", stop_daemon, "Stop the daemon and wait until it has exited");
}

int complain(const std::string& cause, int status) {
  note(cause);
  return status;
}

// CLI11 would only list the arguments that are left over.
std::string why_unexpected(CLI::App& app, const std::string& word) {
  const std::vector<CLI::App*> parsed = app.get_subcommands();
  std::vector<std::string> names;
  if (word.starts_with('-')) {
    for (CLI::App* owner : {parsed.empty() ? &app : parsed.front(), &app}) {
      for (const CLI::Option* option : owner->get_options()) names.push_back(option->get_name());
    }
  } else if (parsed.empty()) {
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  } else {
    return "'" + word + "' is one argument too many; see --help";
  }
  const std::string guess =
      model::did_you_mean(word, std::vector<std::string_view>(names.begin(), names.end()));
  return (word.starts_with('-') ? "unknown option '" : "unknown command '") + word + "'" +
         (guess.empty() ? "; see --help" : guess);
}

// A large job takes more than one query to merge. That is done before a command has printed anything.
bool is_merged(const query::Client& client, const std::string& run) {
  try {
    std::ignore = client.run(run);
  } catch (const query::Unfinished& progress) {
    note(progress.what());
    return false;
  } catch (const query::Refused&) {
    return true;  // the command has its own words for that
  }
  return true;
}

int run(int argc, char** argv) {
  CLI::App app("Reads the runs that libmonitor has recorded.", "monitorctl");
  Options options;
  Command chosen = nullptr;
  declare(app, options, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (const auto left = app.remaining(true); !left.empty())
      return complain(why_unexpected(app, left.front()), kBadUsage);
    std::string cause = error.what();
    if (cause.starts_with(kPrefix)) cause.erase(0, kPrefix.size());
    return complain(cause + "; see --help", kBadUsage);
  }
  if (chosen == nullptr) {
    std::cerr << app.help();
    return kBadUsage;
  }
  const query::Client client(options.sockets);
  const bool merges =
      !options.run.empty() && chosen != show_ranks && chosen != remove_run && chosen != watch_run;
  while (merges && !is_merged(client, options.run)) {
  }
  chosen(client, options);
  return std::cout.flush() ? 0 : complain("cannot write the output", kFailed);
}

}  // namespace
}  // namespace monitor::cli

int main(int argc, char** argv) {
  try {
    return monitor::cli::run(argc, argv);
  } catch (const std::exception& error) {
    return monitor::cli::complain(error.what(), monitor::cli::kFailed);
  }
}
