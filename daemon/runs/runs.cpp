#include "daemon/runs/runs.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "daemon/history/failure.hpp"
#include "daemon/history/reader.hpp"
#include "daemon/history/retention.hpp"
#include "daemon/runs/recorder.hpp"
#include "daemon/runs/state.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/home.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

using query::RunRow;
using query::RunState;

constexpr const char* kExtension = ".db";
constexpr std::size_t kIdDigits = 16;
// A trainer may connect again before the daemon has seen its last connection close.
constexpr std::chrono::seconds kHandOver{2};

// Ids become file names, so nothing else may pass for one.
bool is_id(const std::string& text) {
  return text.size() == kIdDigits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// A run that continues has the config that was last in force, whatever has become of that file.
std::optional<Config> stored_config(const fs::path& file) try {
  const auto head = fs::exists(file) ? history::Reader(file).head() : std::nullopt;
  return head ? std::optional(parse_config(head->config, "its config")) : std::nullopt;
} catch (const std::exception& error) {
  history::fail_to_write(file, error);
}

}  // namespace

// The claim to be a run's only writer, for as long as it lives.
class Runs::Connection {
 public:
  Connection(Runs& runs, const model::RunInfo& run) : runs_(runs), id_(run.id) {
    std::unique_lock lock(runs_.mutex_);
    if (!runs_.disconnected_.wait_for(lock, kHandOver, [&] { return !runs_.connected_.contains(id_); })) {
      throw RunIsLive(formatted("run {} is connected already", id_));
    }
    runs_.connected_[id_] = {.id = id_, .name = run.name};
    runs_.ended_.erase(id_);
    if (os::condition_of(run.pid) == os::Condition::gone) runs_.posthumous_.insert(id_);
  }

  ~Connection() {
    const std::scoped_lock lock(runs_.mutex_);
    runs_.connected_.erase(id_);
    runs_.posthumous_.erase(id_);
    runs_.last_connected_ = os::Clock::now();
    runs_.disconnected_.notify_all();
  }

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void note(model::Placement placement) {
    const std::scoped_lock lock(runs_.mutex_);
    query::ConnectionRow& row = runs_.connected_.at(id_);
    row.placement = name_of(placement);
    row.reason = reason_for(placement);
  }

 private:
  Runs& runs_;
  std::string id_;
};

Runs::Runs(const fs::path& history, const fs::path& default_config, Clock clock)
    : folder_(fs::absolute(history)),
      default_config_(os::full_path(default_config)),
      clock_(std::move(clock)) {
  load_config(default_config_);
  create_folder();
}

void Runs::create_folder() const {
  std::error_code failure;
  fs::create_directories(folder_.parent_path(), failure);
  if (!failure && ::mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    failure.assign(errno, std::generic_category());
  if (failure) throw std::system_error(failure, "cannot create " + folder_.string());
}

fs::path Runs::path_for(const std::string& id) const { return folder_ / (id + kExtension); }

fs::path Runs::file_of(const std::string& id) const {
  if (!is_id(id)) throw NoSuchRun(formatted("'{}' is not the id of a file", id));
  return path_for(id);
}

std::vector<query::FileRow> Runs::files() {
  std::vector<query::FileRow> rows;
  for (const std::string& id : ids()) {
    if (auto described = describe(id))
      rows.push_back({std::move(described->row), std::move(described->run_id)});
  }
  return rows;
}

std::unique_ptr<RunSink> Runs::open(const model::RunInfo& run, const fs::path& config) {
  return record(run, config);
}

std::unique_ptr<Recorder> Runs::record(const model::RunInfo& run, const fs::path& config) {
  if (!is_id(run.id)) throw std::invalid_argument("a run's id must be 16 lower-case hexadecimal digits");
  auto connection = std::make_shared<Connection>(*this, run);
  const fs::path file = path_for(run.id);

  const fs::path& source = config.empty() ? default_config_ : config;
  const std::optional<Config> stored = stored_config(file);
  Config settings = stored ? *stored : load_config(source);
  settings.file = source;
  try {  // receivers are never stored
    if (stored) settings.notify = load_config(source).notify;
  } catch (const BadConfig&) {
    settings.notify = {};
  }
  const auto resume = std::bind_front(&Runs::resume, this, run, settings.detail_bytes);
  try {
    create_folder();  // the user may have cleared the history by deleting it
    return std::make_unique<Recorder>(
        file, run, std::move(settings), clock_,
        [connection](model::Placement placement) { connection->note(placement); }, resume);
  } catch (const std::exception& error) {
    history::fail_to_write(file, error);
  }
}

std::vector<std::string> Runs::ids() const {
  std::vector<std::string> found;
  if (!fs::exists(folder_)) return found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path().extension() == kExtension && is_id(entry.path().stem()))
      found.push_back(entry.path().stem());
  }
  return found;
}

std::optional<Runs::Described> Runs::describe(const std::string& id) {
  const fs::path file = path_for(id);
  std::error_code missing;
  const auto written = fs::last_write_time(file, missing);
  if (missing) return std::nullopt;

  std::unique_lock lock(mutex_);
  if (const auto known = ended_.find(id); known != ended_.end() && known->second.written == written) {
    return known->second.described;
  }
  const bool is_connected = connected_.contains(id) && !posthumous_.contains(id);
  lock.unlock();

  std::optional<history::Head> head;
  try {
    head = history::Reader(file).head();
  } catch (const std::exception& error) {
    return Described{{.id = id, .state = RunState::damaged, .problem = error.what()}, id};
  }
  if (!head) return std::nullopt;
  Described described{head->run, head->resumes.value_or(id),
                      head->run.state == RunState::running ? is_alive_here(*head) : false};
  RunRow& row = described.row;
  row.id = id;
  row.state = state_of(*head, is_connected, clock_());
  if (row.state == RunState::died && !row.ending) row.ending = query::Ending::vanished;
  lock.lock();
  if (row.steps > 0) run_ids_[id] = described.run_id;
  // One that died with its daemon still calls itself running. On a cluster, most that meet a time limit do.
  if (row.ending && !connected_.contains(id)) ended_[id] = {written, described};
  return described;
}

std::optional<std::string> Runs::run_id_of(const std::string& id) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = run_ids_.find(id); known != run_ids_.end()) return known->second;
  }
  const auto described = describe(id);
  return described ? std::optional(described->run_id) : std::nullopt;
}

// A damaged file is a row of its own, so that the run's other attempts can still be read.
std::vector<RunRow> Runs::rows_of(const std::vector<std::string>& files) {
  std::vector<RunRow> rows;
  std::map<std::string, std::vector<RunRow>> runs;
  for (const std::string& id : files) {
    auto described = describe(id);
    if (!described) continue;
    if (described->row.state == RunState::damaged) {
      rows.push_back(join({&described->row, 1}));
    } else {
      runs[described->run_id].push_back(std::move(described->row));
    }
  }
  for (auto& [run_id, attempts] : runs) {
    std::ranges::sort(attempts, {},
                      [](const RunRow& row) { return std::tie(row.attempt, row.started_ns, row.id); });
    rows.push_back(join(attempts));
  }
  std::ranges::sort(rows, {},
                    [](const RunRow& row) { return std::tie(row.attempts.back().started_ns, row.id); });
  return rows;
}

std::vector<RunRow> Runs::list() { return rows_of(ids()); }

RunRow Runs::find(const std::string& run) {
  if (const auto run_id = is_id(run) ? run_id_of(run) : std::nullopt) {
    std::vector<std::string> files = ids();
    std::erase_if(files, [&](const std::string& id) { return run_id_of(id) != run_id; });
    for (const RunRow& row : rows_of(files)) {
      if (std::ranges::contains(row.attempts, run, &query::AttemptRow::id)) return row;
    }
  }
  const std::vector<RunRow> rows = list();
  const auto newest = std::find_if(rows.rbegin(), rows.rend(), [&](const RunRow& row) {
    return row.state != RunState::damaged && query::reads_alike(row.name, run);
  });
  if (newest != rows.rend()) return *newest;
  throw NoSuchRun(
      formatted("there is no run '{}' in {}: `monitorctl runs` lists them", run, folder_.string()));
}

std::optional<Resumed> Runs::resume(const model::RunInfo& process, std::uint64_t budget_bytes,
                                    const model::StepRecord& first) {
  if (first.step <= 1 && process.attempt == 0) return std::nullopt;  // spares most runs the listing
  const std::vector<RunRow> rows = list();
  for (const Fit wanted : {Fit::seamless, Fit::after_a_gap}) {
    for (const RunRow& run : std::views::reverse(rows)) {
      if (fit_of(run, process, first.step) != wanted) continue;
      // Another host's death shows only after minutes, and a requeued job does not wait for that.
      const auto last = describe(run.attempts.back().id);
      if (!last || last->is_alive_here.value_or(!run.ending && run.updated_ns > process.started_ns)) continue;
      const history::Reader earlier(path_for(last->row.id));
      if (!is_same_model(earlier.tensor_names(), *first.schema)) continue;
      const std::int32_t next =
          run.attempt + (run.attempt < std::numeric_limits<std::int32_t>::max() ? 1 : 0);
      shrink_attempts(run, budget_bytes / 2);
      return Resumed{last->run_id, std::max(process.attempt, next), earlier.last_step()};
    }
  }
  return std::nullopt;
}

// Those that have ended share the budget equally. It takes seconds, which the new attempt's ring cannot wait.
void Runs::shrink_attempts(const RunRow& run, std::uint64_t budget_bytes) {
  const std::uint64_t share = budget_bytes / run.attempts.size();
  std::vector<fs::path> files;
  for (const query::AttemptRow& attempt : run.attempts) {
    if (attempt.ending) files.push_back(path_for(attempt.id));
  }
  const std::scoped_lock lock(mutex_);
  shrinker_ =
      std::jthread([files, share, before = std::move(shrinker_)](const std::stop_token& stop) mutable {
        {
          const std::stop_callback pass_on(
              stop, [source = before.get_stop_source()]() mutable { source.request_stop(); });
          if (before.joinable()) before.join();
        }
        for (const fs::path& file : files) {
          try {
            if (!stop.stop_requested() && fs::file_size(file) > share) history::shrink(file, share, stop);
          } catch (const std::exception& error) {
            spdlog::warn("cannot thin {}: {}", file.string(), error.what());
          }
        }
      });
}

std::vector<query::ConnectionRow> Runs::connections() {
  const std::scoped_lock lock(mutex_);
  std::vector<query::ConnectionRow> rows;
  rows.reserve(connected_.size());
  for (const auto& [id, row] : connected_) rows.push_back(row);
  return rows;
}

os::Clock::time_point Runs::last_connected() {
  const std::scoped_lock lock(mutex_);
  return connected_.empty() ? last_connected_ : os::Clock::now();
}

RunRow Runs::remove(const std::string& run) {
  RunRow row = find(run);
  std::unique_lock lock(mutex_);
  const auto is_free = [&] {
    return std::ranges::none_of(row.attempts,
                                [&](const auto& attempt) { return connected_.contains(attempt.id); });
  };
  if (row.state == RunState::running || row.state == RunState::stalled ||
      !disconnected_.wait_for(lock, kHandOver, is_free)) {
    throw RunIsLive(formatted("run {} is still running: end its trainer (pid {} on {}) first", row.id,
                              row.pid, row.host));
  }
  for (const query::AttemptRow& attempt : row.attempts) {
    fs::remove(path_for(attempt.id));
    fs::remove(path_for(attempt.id) += "-journal");
    ended_.erase(attempt.id);
    run_ids_.erase(attempt.id);
  }
  return row;
}

}  // namespace monitor::daemon
