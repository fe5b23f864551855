// The parts of `doctor` that load the driver and the library, neither of which monitorctl links.
#include <dlfcn.h>
#include <monitor/device.h>

#include <cmath>
#include <fstream>
#include <thread>

#include "cli/checkup.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/clock.hpp"
#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/os/launch.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::cli {
namespace fs = std::filesystem;
namespace {

constexpr int kLeastDriverVersion = 13000;
constexpr int kLeastCapability = 75;
constexpr std::chrono::minutes kLongestDelivery{2};

// From cuda.h, which a build without CUDA lacks.
enum Attribute { kComputeMode = 20, kMajor = 75, kMinor = 76, kDescriptorHandles = 103, kMpsEnabled = 133 };
constexpr int kNoDevice = 100;

// Never unloaded: both libraries start threads.
class Library {
 public:
  explicit Library(const fs::path& file) : handle_(::dlopen(file.c_str(), RTLD_NOW)) {}
  explicit operator bool() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    void* function = handle_ != nullptr ? ::dlsym(handle_, name) : nullptr;
    if (function == nullptr) throw std::runtime_error(formatted("cannot load {}: {}", name, ::dlerror()));
    return reinterpret_cast<Function*>(function);
  }

 private:
  void* handle_;
};

Check check_gpu(const Library& driver, int index) {
  int device = 0;
  std::array<char, 256> name{};
  driver.find<int(int*, int)>("cuDeviceGet")(&device, index);
  driver.find<int(char*, int, int)>("cuDeviceGetName")(name.data(), name.size() - 1, device);
  const auto attribute = [&](Attribute which) {
    int value = 0;
    driver.find<int(int*, int, int)>("cuDeviceGetAttribute")(&value, which, device);
    return value;
  };
  const int capability = 10 * attribute(kMajor) + attribute(kMinor);
  const auto found = [&](Verdict status, std::string_view words) {
    return Check{formatted("gpu {}", index), status,
                 formatted("{}, sm_{}: {}", name.data(), capability, words)};
  };
  if (capability < kLeastCapability) return found(Verdict::problem, "the scan needs sm_75 or later");
  if (attribute(kComputeMode) != 0 || attribute(kMpsEnabled) != 0) {
    return found(Verdict::warning, "it is in exclusive mode or under MPS, so trainers scan in process");
  }
  if (attribute(kDescriptorHandles) == 0) {
    return found(Verdict::warning,
                 "it cannot share expandable segments, which trainers then scan in process");
  }
  return found(Verdict::ok, formatted("the daemon may share it; `doctor --gpu {}` tries that", index));
}

// A history that lasts as long as this, so that the user's own gets no run.
class Trial {
 public:
  Trial() {
    std::string pattern = fs::temp_directory_path() / "monitor-doctor-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) os::throw_errno("cannot create " + pattern);
    paths_ = os::Paths::resolve(pattern);
  }

  ~Trial() {
    std::error_code ignored;
    try {
      std::ignore = query::Client(paths_.query_socket()).stop();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it exits when idle
    }
    fs::remove_all(paths_.history, ignored);
    fs::remove_all(paths_.runtime, ignored);
  }

  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  query::StepRow step(std::optional<int> gpu, const std::string& config, double loss) const {
    constexpr std::int64_t kElements = 1024;
    const monitor_device device{gpu ? MONITOR_CUDA : MONITOR_HOST, gpu.value_or(0)};
    void* data = nullptr;  // the process ends soon, and frees it
    gpu ? call<decltype(monitor_device_alloc)>("monitor_device_alloc", device, kElements * sizeof(float),
                                               &data)
        : call<decltype(monitor_host_alloc)>("monitor_host_alloc", kElements * sizeof(float), &data);
    const monitor_run_options options{.size = sizeof(options),
                                      .name = "a test by monitorctl doctor",
                                      .directory = paths_.history.c_str(),
                                      .config = config.c_str(),
                                      .placement = MONITOR_PLACEMENT_DAEMON,
                                      .world_size = 1};
    const monitor_tensor tensor{
        .name = "test", .data = data, .device = device, .rank = 1, .shape = &kElements};
    const monitor_step_info info{
        .size = sizeof(info), .tensors = &tensor, .tensor_count = 1, .loss = {MONITOR_VALUE_NUMBER, loss}};
    monitor_run* run = nullptr;
    call<decltype(monitor_open)>("monitor_open", &options, &run);
    call<decltype(monitor_step)>("monitor_step", run, &info);
    call<decltype(monitor_close)>("monitor_close", run);
    return query::Client(paths_.query_socket()).steps(options.name).at(0);
  }

  // What follows `words` on each line of the daemon's log that has them.
  [[nodiscard]] std::vector<std::string> logged(std::string_view words) const {
    std::vector<std::string> found;
    std::ifstream log(paths_.log_file());
    for (std::string line; std::getline(log, line);) {
      if (const std::size_t at = line.find(words); at != std::string::npos)
        found.push_back(line.substr(at + words.size()));
    }
    return found;
  }

 private:
  template <class Function, class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (library_.find<Function>(name)(arguments...) == MONITOR_OK) return;
    throw std::runtime_error(library_.find<decltype(monitor_last_error)>("monitor_last_error")());
  }

  const Library library_{os::find_program("monitorctl").parent_path().parent_path() / MONITOR_LIBRARY_PATH};
  os::Paths paths_;
};

}  // namespace

std::vector<Check> check_gpus() {
  if (!MONITOR_WITH_CUDA)
    return {{"driver", Verdict::warning, "this build has no CUDA, and watches only host tensors"}};
  const Library driver("libcuda.so.1");
  if (!driver) {
    return {{"driver", Verdict::warning,
             "no NVIDIA driver, so only host tensors can be watched; a container needs --gpus"}};
  }
  int version = 0;
  driver.find<int(int*)>("cuDriverGetVersion")(&version);
  const std::string words = formatted("it is for CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version < kLeastDriverVersion)
    return {{"driver", Verdict::problem, words + ": install release 580 or later"}};
  if (const int error = driver.find<int(unsigned)>("cuInit")(0); error != 0) {
    const char* cause = "unknown error";
    driver.find<int(int, const char**)>("cuGetErrorString")(error, &cause);
    return {{"driver", error == kNoDevice ? Verdict::warning : Verdict::problem,
             formatted("{}: see nvidia-smi and CUDA_VISIBLE_DEVICES",
                       cause != nullptr ? cause : "unknown error")}};
  }
  std::vector<Check> checks{{"driver", Verdict::ok, words}};
  int count = 0;
  driver.find<int(int*)>("cuDeviceGetCount")(&count);
  for (int index = 0; index < count; ++index) checks.push_back(check_gpu(driver, index));
  return checks;
}

Check try_hand_off(std::optional<int> gpu) {
  const std::string name = gpu ? "cuda ipc" : "host ipc";
  const query::StepRow step = Trial().step(gpu, "", 1);
  if (step.placement == "daemon") return {name, Verdict::ok, "a daemon mapped and scanned a test tensor"};
  return {name, Verdict::warning, "trainers will scan in process: " + step.placement_reason};
}

Check try_receivers(const std::string& config) {
  const Trial trial;
  trial.step(std::nullopt, config, NAN);
  // The daemon logs that it is telling a receiver before the run closes, and then one of the two outcomes.
  std::size_t told = 0;
  std::vector<std::string> failures;
  const auto deadline = os::Clock::now() + kLongestDelivery;
  while (told + failures.size() < trial.logged("] telling ").size()) {
    if (os::Clock::now() > deadline)
      return {"receivers", Verdict::problem, "one has not answered in two minutes"};
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    told = trial.logged("] told ").size();
    failures = trial.logged("] cannot tell ");
  }
  for (std::string& line : failures) line = line.substr(0, line.rfind(';'));
  if (!failures.empty()) return {"receivers", Verdict::problem, "cannot tell " + model::listed(failures)};
  if (told == 0)
    return {"receivers", Verdict::problem, "none hears of a NaN loss: see `notify` in MONITOR_CONFIG"};
  return {"receivers", Verdict::ok, formatted("{} took a test alert", told)};
}

}  // namespace monitor::cli
