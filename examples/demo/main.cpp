// monitor-demo: trains a small language model under the monitor. loop.hpp is the file to read first.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>

#include <CLI/CLI.hpp>

#include "default_text.hpp"
#include "examples/demo/training.hpp"

namespace {

std::string read_text(const std::string& path) {
  const auto size = std::filesystem::file_size(path);
  if (size <= demo::kContext || size > 1 << 30) {
    throw std::runtime_error(path + " has " + std::to_string(size) + " bytes; give a text of " +
                             std::to_string(demo::kContext + 1) + " bytes to 1 GiB");
  }
  std::string text(size, '\0');
  if (!std::ifstream(path).read(text.data(), std::ssize(text))) {
    throw std::runtime_error("cannot read " + path + "; check its permissions");
  }
  return text;
}

void train_on(const std::string& device, const demo::Options& options) {
#if MONITOR_WITH_CUDA
  if (device != "cpu" && demo::has_gpu()) {
    demo::train_on_gpu(options);
    return;
  }
#endif
  if (device == "cuda") {
    throw std::runtime_error(
        "--device cuda needs a build with CUDA, an NVIDIA GPU and a CUDA 13 driver; "
        "use --device cpu");
  }
  demo::train_on_cpu(options);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, monitor_placement> placements{{"auto", MONITOR_PLACEMENT_AUTO},
                                                            {"daemon", MONITOR_PLACEMENT_DAEMON},
                                                            {"in_process", MONITOR_PLACEMENT_IN_PROCESS}};
  demo::Options options;
  std::string path;
  std::string device = "auto";
  std::string placement = "daemon";

  CLI::App app("Trains a small language model under the monitor, then makes it diverge.");
  app.option_defaults()->always_capture_default();
  app.add_option("--text", path, "What to learn; by default the Apache licence")->check(CLI::ExistingFile);
  app.add_option("--device", device, "Where to train")->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  app.add_option("--placement", placement, "Which process scans")->check(CLI::IsMember(placements));
  app.add_option("--steps", options.steps, "Steps to train")->check(CLI::Range(1, 1'000'000'000));
  app.add_option("--pace-ms", options.pace_ms, "Least time for a step")->check(CLI::Range(0, 60'000));
  app.add_flag_callback("--no-jump", [&] { options.jump = false; }, "Keep the learning rate to the end");
  CLI11_PARSE(app, argc, argv);

  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // whoever reads the pipe needs the run's id at once
  try {
    options.text = path.empty() ? demo::kDefaultText : read_text(path);
    options.placement = placements.at(placement);
    train_on(device, options);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "monitor-demo: %s\n", error.what());
    return 1;
  }
}
