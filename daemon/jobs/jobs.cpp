#include "daemon/jobs/jobs.hpp"

#include <charconv>
#include <ranges>

#include "daemon/history/reader.hpp"
#include "daemon/jobs/rank_sink.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/spelling.hpp"
#include "libmonitor/query/client.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon {
namespace {

using query::RunRow;

constexpr std::size_t kIdleViews = 8;
constexpr std::chrono::seconds kLongestMerge{25};  // a reader waits for 30

bool is_merged(const Launch& launch) { return launch.front().row.world_size > 1; }

const Job* find_in(const std::vector<Job>& jobs, const std::string& run) {
  for (const Job& job : jobs) {
    if (holds(job, run)) return &job;
  }
  for (const Job& job : std::views::reverse(jobs)) {
    const RunRow& row = job.back().front().row;
    if (row.state != query::RunState::damaged && query::reads_alike(row.name, run)) return &job;
  }
  return nullptr;
}

std::string hint_for(const std::vector<Job>& jobs, const std::string& run) {
  std::vector<std::string_view> names;  // the newest first, which wins a tie
  for (const Job& job : std::views::reverse(jobs)) names.emplace_back(job.back().front().row.name);
  const std::string guess = model::did_you_mean(run, names);
  return guess.empty() ? ": `monitorctl runs` lists them" : guess;
}

// Each attempt of the rank as if it had run alone.
Job part_of(const Job& job, std::int32_t rank) {
  Job part;
  for (const Member& member : std::views::join(job)) {
    if (member.row.rank == rank) part.emplace_back(1, member).front().row.world_size = 1;
  }
  return part;
}

}  // namespace

std::unique_ptr<RunSink> Jobs::open(const model::RunInfo& run, const std::filesystem::path& config) {
  if (run.world_size == 1) return runs_.open(run, config);
  if (run.rank < 0 || run.rank >= run.world_size || run.world_size > model::kMaxWorldSize) {
    throw std::invalid_argument(formatted("there is no rank {} in a job of {}", run.rank, run.world_size));
  }
  std::unique_ptr<Recorder> recorder = runs_.record(run, config);
  std::shared_ptr<JobView> view = view_of(recorder->row(), recorder->config());
  return std::make_unique<RankSink>(std::move(recorder), std::move(view));
}

std::shared_ptr<JobView> Jobs::keep(std::shared_ptr<JobView> view) {
  views_.remove(view);
  views_.push_front(view);
  std::size_t idle = 0;
  views_.remove_if([&](const auto& each) { return each.use_count() == 1 && ++idle > kIdleViews; });
  return view;
}

std::shared_ptr<JobView> Jobs::view_of(const RunRow& rank, const Config& config) {
  const std::scoped_lock lock(mutex_);
  const auto choose = [&] {
    for (const auto& view : views_) {
      if (view->admits(rank) && view->names(rank.id)) return view;
    }
    for (Checkpoint& checkpoint : rank.steps > 0 ? checkpoints_in(folder()) : std::vector<Checkpoint>()) {
      if (checkpoint.is_node && checkpoint.is_ours() && checkpoint.names(rank.id)) {
        return std::make_shared<JobView>(runs_, folder(), std::move(checkpoint), rank);
      }
    }
    for (const auto& view : views_) {
      if (view->admits(rank)) return view;
    }
    return std::make_shared<JobView>(runs_, folder(), Checkpoint::begin(rank.id, true), rank);
  };
  std::shared_ptr<JobView> view = keep(choose());
  view->attach(rank, config);
  return view;
}

// A node's view serves a job that has no other node. What another machine has merged is copied once that is
// over.
std::shared_ptr<JobView> Jobs::view_of(const Launch& launch) {
  const std::scoped_lock lock(mutex_);
  for (const auto& view : views_) {
    if (view->shows(launch)) return keep(view);
  }
  const RunRow row = row_of(launch);
  const bool is_over = std::ranges::all_of(launch, has_ended, &Member::row);
  std::optional<Checkpoint> best;
  for (Checkpoint& checkpoint : checkpoints_in(folder())) {
    const auto shared =
        std::ranges::count_if(launch, [&](const Member& member) { return checkpoint.names(member.row.id); });
    if (checkpoint.is_node ? shared < row.world_size : shared == 0) continue;
    if (checkpoint.is_ours() || (is_over && !best)) best = std::move(checkpoint);
  }
  if (best && !best->is_ours()) best = best->copy(folder(), row.id);
  Checkpoint chosen = best.value_or(Checkpoint::begin(row.id, false));
  if (!best) chosen.cursors.push_back({launch.front().row.id, launch.front().row.rank});
  return keep(std::make_shared<JobView>(runs_, folder(), std::move(chosen), row));
}

std::vector<RunRow> Jobs::list(const Peers& peers) {
  std::vector<RunRow> rows;
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> counts;  // of alerts, by a rank's id
  for (const Checkpoint& merged : checkpoints_in(folder())) {
    for (const Cursor& cursor : merged.cursors)
      counts[cursor.id] = std::max(counts[cursor.id], {merged.criticals, merged.warnings});
  }
  std::vector<Member> files = list_files(runs_, peers);
  for (Member& file : files) {
    const auto [criticals, warnings] = counts[file.row.id];
    file.row.criticals = std::max(file.row.criticals, criticals);
    file.row.warnings = std::max(file.row.warnings, warnings);
  }
  for (const Job& job : group(std::move(files))) rows.push_back(row_of(job));
  return rows;
}

Jobs::Found Jobs::find(const std::string& run, const Peers& peers) {
  const std::vector<Job> jobs = group(list_files(runs_, peers));
  if (const Job* job = find_in(jobs, run)) return {*job};
  const std::size_t at = run.rfind('@');
  std::int32_t rank = 0;
  const auto [end, error] = std::from_chars(run.c_str() + (at + 1), run.c_str() + run.size(), rank);
  const Job* job = at != std::string::npos && error == std::errc() && *end == '\0'
                       ? find_in(jobs, run.substr(0, at))
                       : nullptr;
  if (job == nullptr) {
    throw NoSuchRun(formatted("there is no run '{}' in {}{}", run,
                              peers.empty() ? runs_.folder().string() : "the daemons that answer",
                              hint_for(jobs, run)));
  }
  Job part = part_of(*job, rank);
  if (part.empty()) throw NoSuchRun(formatted("'{}' has no record of rank {}", run.substr(0, at), rank));
  return {std::move(part), "@" + std::to_string(rank)};
}

std::optional<std::pair<std::string, std::string>> Jobs::home_of(const std::string& run, const Peers& peers) {
  const auto [job, suffix] = find(run, peers);
  const Member& last = job.back().front();
  const bool is_there = std::ranges::all_of(std::views::join(job),
                                            [&](const Member& member) { return member.peer == last.peer; });
  if (!is_there && std::ranges::any_of(job, is_merged)) return std::nullopt;
  return std::pair(last.peer, last.row.id + suffix);
}

// Spares a run of one process the listing of every file.
std::optional<Jobs::Opened> Jobs::read_alone(const std::string& run) {
  Opened opened;
  try {
    opened.row = runs_.find(run);
  } catch (const NoSuchRun&) {
    if (!run.starts_with(kFilePrefix)) return std::nullopt;
    const std::filesystem::path file = runs_.file_of(run.substr(kFilePrefix.size()));
    if (!std::filesystem::exists(file)) throw;
    return Opened{{}, {file}};
  }
  if (opened.row.world_size > 1) return std::nullopt;
  for (const query::AttemptRow& attempt : opened.row.attempts)
    opened.files.push_back(runs_.file_of(attempt.id));
  return opened;
}

Jobs::Opened Jobs::read(const std::string& run, const Peers& peers) {
  if (auto alone = peers.empty() ? read_alone(run) : std::nullopt) return std::move(*alone);
  const auto deadline = os::Clock::now() + kLongestMerge;
  Opened opened;
  std::vector<RunRow> attempts;
  const auto [job, suffix] = find(run, peers);
  for (const Launch& launch : job) {
    if (!is_merged(launch) && !launch.front().peer.empty())
      continue;  // an attempt that has no ranks to merge
    RunRow& row = attempts.emplace_back(row_of(launch));
    opened.files.push_back(is_merged(launch) ? view_of(launch)->catch_up(launch, deadline)
                                             : runs_.file_of(row.id));
    if (const auto head = history::Reader(opened.files.back()).head()) {
      const RunRow& merged = head->run;
      std::tie(row.steps, row.gap_steps, row.warnings, row.criticals) =
          std::tie(merged.steps, merged.gap_steps, merged.warnings, merged.criticals);
    }
  }
  if (attempts.empty()) throw NoSuchRun(formatted("the run '{}' has changed: ask again", run));
  opened.row = join(attempts);
  opened.row.id += suffix;
  return opened;
}

query::RankSeries Jobs::ranks(const std::string& run, const Peers& peers, query::StepRange range,
                              std::uint64_t buckets) {
  const Job job = find(run, peers).job;
  for (const Launch& launch : std::views::reverse(job)) {
    if (!range.attempt || row_of(launch).attempt == *range.attempt)
      return read_ranks(runs_, launch, range, buckets);
  }
  return {};
}

std::optional<query::StepTensors> Jobs::tensors(const std::string& run, const Peers& peers,
                                                const query::StepTensors& known,
                                                const query::TensorsQuery& query) {
  if (!known.step || (peers.empty() && read_alone(run))) return std::nullopt;
  const Job job = find(run, peers).job;
  for (const Launch& launch : job) {
    if (is_merged(launch) && row_of(launch).attempt == known.attempt)
      return merge_tensors(runs_, launch, *known.step, query);
  }
  return std::nullopt;
}

RunRow Jobs::remove(const std::string& run, const Peers& peers) {
  const auto [job, suffix] = find(run, peers);
  if (!suffix.empty()) throw NoSuchRun("a rank cannot be removed without its job");
  if (peers.empty() && std::ranges::none_of(job, is_merged)) return runs_.remove(run);
  std::map<std::string, Member> firsts;  // removing a file removes its rank's other attempts
  for (const Member& member : std::views::join(job)) {
    const RunRow& row = member.row;
    if (!has_ended(row)) {
      throw RunIsLive(formatted("rank {} of run {} is still running: end its trainer (pid {} on {}) first",
                                row.rank, run, row.pid, row.host));
    }
    firsts.try_emplace(member.peer.empty() ? member.run_id : member.peer, member);
  }
  for (const auto& [key, member] : firsts) {
    std::ignore = member.peer.empty()
                      ? runs_.remove(member.row.id)
                      : query::Client(std::filesystem::path(member.peer)).remove(member.row.id);
  }
  const std::scoped_lock lock(mutex_);
  for (const Member& member : std::views::join(job)) {
    views_.remove_if([&](const auto& view) { return view->names(member.row.id); });
  }
  for (const Checkpoint& checkpoint : checkpoints_in(folder())) {
    if (std::ranges::any_of(checkpoint.cursors, [&](const Cursor& cursor) { return holds(job, cursor.id); }))
      checkpoint.remove(folder());
  }
  return row_of(job);
}

}  // namespace monitor::daemon
