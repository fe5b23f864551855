#include "daemon/runs/orphans.hpp"

#include <spdlog/spdlog.h>

#include <fstream>

#include "daemon/history/reader.hpp"
#include "daemon/runs/state.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/query/run_info.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

constexpr const char* kNoteExtension = ".run";
constexpr std::chrono::milliseconds kBetweenLooks{500};

bool has_died(const history::Head& head) {
  const bool is_exiting =
      is_alive_here(head).value_or(false) && os::condition_of(head.run.pid) == os::Condition::gone;
  return is_exiting || state_of(head, false, os::wall_time_ns()) == query::RunState::died;
}

}  // namespace

Orphans::Orphans(RunSinks& sinks, Runs& runs, fs::path runtime)
    : sinks_(sinks), runs_(runs), runtime_(std::move(runtime)) {}

void Orphans::start_looking() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    for (bool is_patient = false; !stop.stop_requested(); is_patient = true) {
      look(is_patient);
      std::condition_variable_any().wait_for(lock, stop, kBetweenLooks, [] { return false; });
    }
  });
}

Orphans::~Orphans() {
  thread_ = {};
  look(false);
}

std::unique_ptr<RunSink> Orphans::open(const model::RunInfo& run, const fs::path& config) {
  std::unique_ptr<RunSink> sink = sinks_.open(run, config);  // which has checked the id
  const std::scoped_lock lock(mutex_);
  std::ofstream(runtime_ / (run.id + kNoteExtension)) << config.native();
  return sink;
}

void Orphans::look(bool is_patient) {
  std::error_code ignored;  // the folder may have been deleted
  for (fs::directory_iterator entry(runtime_, ignored); entry != fs::directory_iterator();
       entry.increment(ignored)) {
    const fs::path& note = entry->path();
    if (note.extension() != kNoteExtension || left_alone_.contains(note.stem())) continue;
    try {
      if (!settle(note, is_patient)) continue;
      const std::scoped_lock lock(mutex_);
      if (!is_connected(note.stem())) fs::remove(note, ignored);
    } catch (const std::exception& error) {
      spdlog::warn("cannot end run {}: {}", note.stem().string(), error.what());
      left_alone_.insert(note.stem());
    }
  }
}

bool Orphans::is_connected(const std::string& id) {
  return std::ranges::count(runs_.connections(), id, &query::ConnectionRow::id) > 0;
}

// Returns whether the run has ended, now or before.
bool Orphans::settle(const fs::path& note, bool is_patient) {
  const std::string id = note.stem();
  if (is_connected(id)) return false;
  const fs::path file = runs_.file_of(id);
  const auto head = fs::exists(file) ? history::Reader(file).head() : std::nullopt;
  if (head && head->run.state == query::RunState::running) {
    // A dead trainer's greeting may yet wait in our socket, with its last steps.
    if (!has_died(*head) || (is_patient && seen_dead_.insert(id).second)) return false;
    std::string config;
    std::getline(std::ifstream(note), config, '\0');
    const std::unique_ptr<RunSink> sink = sinks_.open(query::info_of(head->run), config);
    sink->end({model::Ending::vanished});
    sink->commit();
    spdlog::info("the trainer of run {} has died with no daemon connected", id);
  }
  seen_dead_.erase(id);
  return true;
}

}  // namespace monitor::daemon
