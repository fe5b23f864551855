#include "tests/e2e/rig.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <thread>

namespace monitor::test {
namespace {

std::size_t mapped_buffer_bytes(pid_t process) {
  std::ifstream maps("/proc/" + std::to_string(process) + "/maps");
  std::size_t total = 0;
  for (std::string line; std::getline(maps, line);) {
    if (!line.contains("libmonitor-buffer")) continue;
    total += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return total;
}

class HostRig : public Rig {
 public:
  [[nodiscard]] monitor_device device() const override { return kHost; }
  [[nodiscard]] void* stream() const override { return nullptr; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* data = nullptr;
    check(monitor_host_alloc(bytes, &data));
    return {data, monitor_host_free};
  }
  std::shared_ptr<void> allocate_private(std::size_t bytes) override {
    return {std::malloc(bytes), std::free};
  }

  void fill(float* data, std::size_t count, float value) override { std::fill_n(data, count, value); }
  void copy(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void delay(std::chrono::milliseconds time) override { std::this_thread::sleep_for(time); }

  [[nodiscard]] std::size_t taken_bytes() const override {
    std::size_t total = mapped_buffer_bytes(::getpid());
    for (const pid_t worker : sandbox.worker_pids()) total += mapped_buffer_bytes(worker);
    return total;
  }
};

}  // namespace

std::unique_ptr<Rig> Cpu::rig() { return std::make_unique<HostRig>(); }

#if !MONITOR_WITH_CUDA
std::unique_ptr<Rig> Gpu::rig() { SKIP("built without CUDA"); }
#endif

std::vector<query::StepRow> all_steps(const query::Client& reader, const std::string& run) {
  std::vector<query::StepRow> rows;
  for (;;) {
    const auto page = reader.steps(run, {.after = rows.empty() ? 0 : rows.back().sequence});
    if (page.empty()) return rows;
    rows.append_range(page);
  }
}

}  // namespace monitor::test
