// monitorctl: reads runs, live or finished, through a daemon.
#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "cli/commands.hpp"
#include "libmonitor/model/text.hpp"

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

void declare(CLI::App& app, Options& options, Command& chosen) {
  app.set_version_flag("--version", "monitorctl " MONITOR_VERSION_TEXT);
  app.add_flag("--json", options.json, "Print one JSON array");
  app.add_option("--connect", options.socket, "Ask the daemon at this socket, and start none")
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
  add_step_option(steps, "--from", options.from, "The first step");
  add_step_option(steps, "--to", options.to, "The last step");
  CLI::App* tensors = add_for_run("tensors", show_tensors, "Each tensor's figures at one step");
  add_step_option(tensors, "--step", options.tensors.step, "The step; default: the latest");
  tensors->add_option("--name", options.tensors.name, "Only this tensor");
  for (CLI::App* command : {steps, tensors}) {
    command->add_option("--attempt", options.attempt, "Only this attempt of a resumed run")->type_name("N");
  }
  add_for_run("scale", show_scale, "The loss-scale decisions and their reasons");
  add_for_run("alerts", show_alerts, "The alerts");
  add("status", show_status, "The daemon, its workers, and where each connected run is scanned");
  add("check-config", check_config, "Check a config and list the rules that it gives")
      ->add_option("FILE", options.file, "A YAML file")
      ->required();
  add_for_run("remove", remove_run, "Delete a run that has ended");
  add("stop", stop_daemon, "Stop the daemon and wait until it has exited");
}

int complain(const std::string& cause, int status) {
  std::cerr << kPrefix << model::printable(cause) << '\n';
  return status;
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
    std::string cause = error.what();
    if (cause.starts_with(kPrefix)) cause.erase(0, kPrefix.size());
    return complain(cause + "; see --help", kBadUsage);
  }
  if (chosen == nullptr) {
    std::cerr << app.help();
    return kBadUsage;
  }
  chosen(query::Client(options.socket), options);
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
