#include "daemon/jobs/launches.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "daemon/runs/attempts.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::daemon {
namespace {

using query::RunRow;
using query::RunState;

// A rank that starts this long after all others have ended is of a later launch, whatever it is called.
constexpr std::int64_t kLongestDelayNs = 600'000'000'000;

auto launch_key(const RunRow& row) { return std::tuple(row.name, row.job, row.restarts, row.world_size); }

// Launchers reuse their names, so a rank that comes a second time begins the next launch.
std::vector<Launch> split_into_launches(std::vector<Member> files) {
  struct Latest {
    std::size_t place = 0;
    std::set<std::int32_t> ranks;
    std::int64_t open_until_ns = 0;
  };
  std::ranges::stable_sort(files, {},
                           [](const Member& file) { return std::tie(file.row.started_ns, file.row.id); });
  const auto copies = std::ranges::unique(files, {}, [](const Member& file) { return file.row.id; });
  files.erase(copies.begin(), copies.end());

  std::vector<Launch> launches;
  std::map<decltype(launch_key({})), Latest> latest;
  for (Member& file : files) {
    const RunRow& row = file.row;
    if (row.world_size <= 1) {
      launches.push_back({std::move(file)});
      continue;
    }
    Latest& known = latest[launch_key(row)];
    if (known.ranks.empty() || known.ranks.contains(row.rank) || row.started_ns > known.open_until_ns) {
      known = {launches.size()};
      launches.emplace_back();
    }
    known.ranks.insert(row.rank);
    known.open_until_ns =
        std::max(known.open_until_ns, has_ended(row) ? row.updated_ns + kLongestDelayNs
                                                     : std::numeric_limits<std::int64_t>::max());
    launches[known.place].push_back(std::move(file));
  }
  for (Launch& launch : launches)
    std::ranges::sort(launch, {}, [](const Member& file) { return file.row.rank; });
  return launches;
}

int gravity(RunState state) {
  return state == RunState::finished  ? 0
         : state == RunState::running ? 1
         : state == RunState::stalled ? 2
                                      : 3;
}

void add_rank(RunRow& job, const RunRow& rank) {
  if (std::tie(rank.started_ns, rank.id) < std::tie(job.started_ns, job.id)) {
    job.id = rank.id;
    job.started_ns = rank.started_ns;
  }
  if (gravity(rank.state) > gravity(job.state)) job.state = rank.state;
  if (!job.first_step || (rank.first_step && rank.first_step < job.first_step))
    job.first_step = rank.first_step;
  job.last_step = std::max(job.last_step, rank.last_step);
  job.steps = std::max(job.steps, rank.steps);
  job.gap_steps = std::min(job.gap_steps, rank.gap_steps);
  job.warnings = std::max(job.warnings, rank.warnings);
  job.criticals = std::max(job.criticals, rank.criticals);
  job.attempt = std::max(job.attempt, rank.attempt);
  job.updated_ns = std::max(job.updated_ns, rank.updated_ns);
}

}  // namespace

bool is_alike(const RunRow& a, const RunRow& b) { return launch_key(a) == launch_key(b); }

bool died_first(const RunRow& a, const RunRow& b) {
  const auto order = [](const RunRow& row) {
    return std::tuple(row.state != RunState::died, row.ending != query::Ending::exception, row.last_step,
                      row.updated_ns);
  };
  return order(a) < order(b);
}

std::vector<Job> group(std::vector<Member> files) {
  std::vector<Job> jobs;
  std::map<std::string, std::size_t> job_of;  // by a file's run_id
  for (Launch& launch : split_into_launches(std::move(files))) {
    const auto resumed =
        std::ranges::find_if(launch, [&](const Member& file) { return job_of.contains(file.run_id); });
    const std::size_t place = resumed != launch.end() ? job_of[resumed->run_id] : jobs.size();
    if (place == jobs.size()) jobs.emplace_back();
    for (const Member& file : launch) job_of.emplace(file.run_id, place);
    jobs[place].push_back(std::move(launch));
  }
  for (Job& job : jobs) {
    if (job.size() > 1)
      std::ranges::stable_sort(job, {}, [](const Launch& launch) { return row_of(launch).attempt; });
  }
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return job.back().front().row.started_ns; });
  return jobs;
}

RunRow row_of(const Launch& launch) {
  RunRow job = launch.front().row;
  if (job.world_size <= 1) return job;
  for (const Member& member : launch) add_rank(job, member.row);
  job.rank_count = static_cast<std::int32_t>(launch.size());
  if (job.state != RunState::finished) job.ending.reset();
  if (job.state == RunState::died) {
    const RunRow& first = std::ranges::min_element(launch, died_first, &Member::row)->row;
    job.ending = first.ending;
    job.error = formatted("rank {} on {}{}", first.rank, first.host, first.error ? ":\n" + *first.error : "");
  }
  return job;
}

RunRow row_of(const Job& job) {
  std::vector<RunRow> attempts;
  attempts.reserve(job.size());
  for (const Launch& launch : job) attempts.push_back(row_of(launch));
  return join(attempts);
}

bool holds(const Job& job, const std::string& id) {
  return std::ranges::any_of(job, [&](const Launch& launch) {
    return std::ranges::any_of(launch, [&](const Member& file) { return file.row.id == id; });
  });
}

}  // namespace monitor::daemon
