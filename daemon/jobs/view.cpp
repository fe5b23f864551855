#include "daemon/jobs/view.hpp"

#include <algorithm>
#include <ranges>

#include "daemon/history/reader.hpp"
#include "daemon/jobs/selection.hpp"
#include "daemon/rules/wording.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/query/unfinished.hpp"

namespace monitor::daemon {
namespace fs = std::filesystem;
namespace {

using namespace std::chrono_literals;
using query::RunRow;

constexpr auto kPumpInterval = 80ms;  // a little less than a rank's between commits
constexpr auto kLongestPump = 250ms;  // on a rank's thread
// How long the ranks of a node may take to follow the first, before steps are judged without them.
constexpr auto kGathering = 2s;
constexpr auto kLongestGathering = 10min;
constexpr double kSilenceResolutionS = 3;  // each rank samples its use of the CPU at other moments
constexpr std::uint64_t kBatchBytes = std::uint64_t{64} << 20;  // for all ranks together
// A rank's. Opening its file costs as much as reading a hundred steps' totals.
constexpr std::uint64_t kLeastRankBytes = std::uint64_t{256} << 10;
constexpr std::uint64_t kMostRankBytes = std::uint64_t{4} << 20;
// A reader merges this many times `history.detail_mb` of the ranks' detail at one go: all of up to 18 ranks.
constexpr std::uint64_t kMergedBudgets = 8;
constexpr std::uint64_t kFewSteps = 16;  // these are merged whole without a look at their size

auto key_of(const model::Alert& alert) {
  return std::tuple(alert.step, alert.rule, alert.severity, alert.rank);
}

Culprit culprit_of(const RunRow& rank, std::string_view deed) {
  return {rank.rank, formatted("rank {} on {}{}", rank.rank, rank.host, deed)};
}

}  // namespace

JobView::JobView(Runs& runs, fs::path folder, Checkpoint checkpoint, RunRow rank)
    : runs_(runs),
      folder_(std::move(folder)),
      sample_(std::move(rank)),
      is_node_(checkpoint.is_node),
      checkpoint_(std::move(checkpoint)),
      aligner_(sample_.world_size, is_node_),
      last_attach_(os::Clock::now()) {
  aligner_.sequence = checkpoint_.sequence;
  aligner_.last = checkpoint_.last;
  aligner_.has_missed = checkpoint_.has_missed;
  for (const Cursor& cursor : checkpoint_.cursors) {
    aligner_.tracks[cursor.rank] = {{{{.id = cursor.id, .rank = cursor.rank}}}, cursor};
    aligner_.tracks[cursor.rank].may_have_alerts = false;  // until it is known where its file is
  }
}

bool JobView::names(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(aligner_.tracks | std::views::values,
                             [&](const Track& track) { return track.cursor.id == id; });
}

bool JobView::admits(const RunRow& rank) const {
  if (!is_node_ || !is_alike(sample_, rank)) return false;
  const std::scoped_lock lock(mutex_);
  const auto found = aligner_.tracks.find(rank.rank);
  if (found != aligner_.tracks.end()) return found->second.cursor.id == rank.id;
  return !listeners_.empty() || os::Clock::now() - last_attach_ < kLongestGathering;
}

bool JobView::shows(const Launch& launch) const {
  if (!is_alike(sample_, launch.front().row)) return false;
  const std::scoped_lock lock(mutex_);
  const auto shared = std::ranges::count_if(launch, [&](const Member& member) {
    const auto found = aligner_.tracks.find(member.row.rank);
    return found != aligner_.tracks.end() && found->second.cursor.id == member.row.id;
  });
  return is_node_ ? shared == sample_.world_size : shared > 0;
}

void JobView::update(const Member& member) {
  const RunRow& row = member.row;
  const auto [found, is_new] = aligner_.tracks.try_emplace(row.rank, Track{member, {row.id, row.rank}});
  Track& track = found->second;
  if (track.cursor.id != row.id) {
    track = {member, {row.id, row.rank}};
    aligner_.has_missed = true;
  }
  const RunRow& known = track.member.row;
  track.may_have_alerts = track.may_have_alerts || known.started_ns == 0 || known.warnings != row.warnings ||
                          known.criticals != row.criticals || known.state != row.state;
  track.member = member;
  is_saved_ = is_saved_ && !is_new;
}

void JobView::attach(const RunRow& rank, const Config& config) {
  const std::scoped_lock lock(mutex_);
  if (listeners_.empty()) {  // a reader's config does not follow the file's edits
    config_ = config;
    recorder_.reset();
  }
  listeners_[rank.rank];
  last_attach_ = os::Clock::now();
  outage_.wait_anew();
  update({{rank}});
}

void JobView::detach(std::int32_t rank) {
  const std::scoped_lock lock(mutex_);
  listeners_.erase(rank);
}

JobView::Mail JobView::report(const RunRow& rank, Silence silence) {
  // A rank never waits for a reader, who may be merging a whole job, unless this is its last word.
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock && !has_ended(rank)) return {};
  if (!lock) lock.lock();
  update({{rank}});
  Listener& listener = listeners_[rank.rank];
  listener.silence = silence;
  const auto now = os::Clock::now();
  const bool is_last = has_ended(rank) && listeners_.size() == 1;
  const bool is_gathered =
      std::ssize(aligner_.tracks) == sample_.world_size || now - last_attach_ > kGathering;
  if (is_last || (is_gathered && (now >= next_pump_ || has_ended(rank)))) {
    next_pump_ = now + kPumpInterval;
    try {
      pump(now + (is_last ? 20 : 1) * kLongestPump);
      listener.mail.trouble = outage_.merged(rank);
    } catch (const std::exception& error) {  // the rank's own file has every step, so it is not dropped
      listener.mail.trouble = outage_.failed(rank, error.what(), is_last);
    }
  }
  Mail mail = std::exchange(listener.mail, {});
  if (has_ended(rank)) listeners_.erase(rank.rank);
  return mail;
}

fs::path JobView::catch_up(const Launch& launch, os::Clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  for (const Member& member : launch) update(member);
  if (!pump(deadline)) {
    throw query::Unfinished(formatted("the ranks of this job are merged up to step {} of {} so far",
                                      aligner_.last.step, row_of(launch).last_step.value_or(0)));
  }
  return checkpoint_.merged_file(folder_);
}

// Returns whether it has done all that it can. After a failure the file is checked again.
bool JobView::pump(os::Clock::time_point deadline) try {
  prepare();
  const auto start = os::Clock::now();
  bool is_done = false;
  while (!is_done && os::Clock::now() < deadline) {
    if (!is_node_) select();
    read(true);
    while (auto record = aligner_.next(os::wall_time_ns())) {
      recorder().append(std::move(*record));
      is_saved_ = false;
    }
    if (!is_saved_) publish();
    for (Track& track : aligner_.tracks | std::views::values) {
      if (track.queue.empty()) track.queue = {};  // gives back its memory
    }
    is_done = std::ranges::none_of(aligner_.tracks | std::views::values, &Track::has_unread);
    if (aligner_.has_missed && os::Clock::now() >= next_start_) {
      start_over();
      is_done = false;
    }
  }
  merging_time_ += os::Clock::now() - start;
  if (is_done) conclude();
  if (is_done && !listeners_.empty()) judge_silence();
  publish();
  return is_done;
} catch (const query::Unreachable&) {
  throw;
} catch (const std::exception&) {
  recorder_.reset();
  is_prepared_ = false;
  throw;
}

void JobView::prepare() {
  std::int32_t attempt = 0;
  for (const Track& track : aligner_.tracks | std::views::values)
    attempt = std::max(attempt, track.member.row.attempt);
  const bool is_renumbered = attempt > checkpoint_.attempt;  // a resume shows only with the first step
  checkpoint_.attempt = std::max(checkpoint_.attempt, attempt);
  if (is_prepared_ && !is_renumbered) return;
  fs::create_directories(folder_);
  try {
    const history::Reader reader(checkpoint_.merged_file(folder_));
    is_prepared_ = !is_renumbered && reader.head() && reader.last_step().sequence == aligner_.sequence;
    if (is_prepared_)
      std::ranges::transform(reader.alerts(0), std::inserter(recorded_, recorded_.end()), key_of);
  } catch (const std::exception&) {
    is_prepared_ = false;
  }
  if (!is_prepared_) start_over();
  is_prepared_ = true;
}

void JobView::start_over() {
  recorder_.reset();
  checkpoint_.remove(folder_);
  ++checkpoint_.generation;
  checkpoint_.remove(folder_);  // what a crash may have left
  checkpoint_.has_concluded = false;
  aligner_.start_over();
  for (Track& track : aligner_.tracks | std::views::values)
    track.may_have_alerts = track.member.row.started_ns != 0;
  recorded_.clear();
  imports_.clear();
  selected_until_ = 0;
  // A rank that is late again and again must not keep the daemon merging.
  next_start_ = os::Clock::now() + (merging_time_ > 1s ? 4 * merging_time_ : os::Clock::duration());
  merging_time_ = {};
  is_saved_ = false;
  recorder();
}

// From the lowest rank whose file is known.
Batch JobView::read_opening() const {
  for (const Track& track : aligner_.tracks | std::views::values) {
    if (track.member.row.started_ns != 0) return read_batch(runs_, track.member, {});
  }
  return {};
}

Recorder& JobView::recorder() {
  if (recorder_) return *recorder_;
  if (!config_) config_ = parse_config(read_opening().config, "the config of run " + sample_.id);
  const auto find_resumed = [this](const model::StepRecord&) -> std::optional<Resumed> {
    const auto scale = checkpoint_.attempt > 0 ? read_opening().earlier_scale : std::nullopt;
    if (!scale) return std::nullopt;
    return Resumed{sample_.id, checkpoint_.attempt, {.sequence = 1, .scale_before = scale}};
  };
  const model::RunInfo run{.id = sample_.id,
                           .name = sample_.name,
                           .job = sample_.job,
                           .attempt = checkpoint_.attempt,
                           .started_ns = sample_.started_ns};
  recorder_ = std::make_unique<Recorder>(
      checkpoint_.merged_file(folder_), run, *config_, os::wall_time_ns, [](model::Placement) {},
      find_resumed);
  return *recorder_;
}

// Chooses among the steps that are not merged yet, once those of the last choice are.
void JobView::select() {
  const auto tracks = aligner_.tracks | std::views::values;
  const auto lead =
      std::ranges::find_if(tracks, [](const Track& track) { return track.member.row.started_ns != 0; });
  if (lead == tracks.end() || (*lead).cursor.sequence < selected_until_) return;
  const Track& track = *lead;
  selected_until_ = track.member.row.steps + track.member.row.gap_steps;
  selected_ = {{}};
  if (selected_until_ <= track.cursor.sequence + kFewSteps) return;
  read(false);
  const Batch batch = read_batch(runs_, track.member, {.after = track.cursor.sequence, .lists_blocks = true});
  selected_ = select_detail(batch.blocks, imports_,
                            recorder().config().detail_bytes / aligner_.tracks.size() * kMergedBudgets);
}

// The ranks' new alerts, and `with_steps` a batch for each rank that has none waiting.
void JobView::read(bool with_steps) {
  const std::uint64_t bytes =
      std::clamp(kBatchBytes / aligner_.tracks.size(), kLeastRankBytes, kMostRankBytes);
  std::vector<std::pair<const Member*, BatchQuery>> wanted;
  for (const Track& track : aligner_.tracks | std::views::values) {
    const bool reads_steps = with_steps && track.has_unread();
    if (!reads_steps && !track.may_have_alerts) continue;
    const auto detailed = std::ranges::upper_bound(selected_.begin(), selected_.end() - 1,
                                                   track.cursor.key.step, {}, &query::StepRange::to);
    wanted.push_back(
        {&track.member, {track.cursor.sequence, track.alerts_read, reads_steps ? bytes : 0, *detailed}});
  }
  // A node's cores are its trainers'.
  std::vector<Batch> batches = read_batches(runs_, wanted, is_node_ ? 1 : 0);
  for (std::size_t place = 0; place < wanted.size(); ++place) {
    const auto& [member, query] = wanted[place];
    if (query.bytes > 0 && batches[place].steps.empty()) {
      throw std::runtime_error(formatted("the file of rank {} has lost steps", member->row.rank));
    }
    take(aligner_.tracks.at(member->row.rank), std::move(batches[place]));
  }
}

void JobView::take(Track& track, Batch batch) {
  if (track.queue.empty()) track.queue = StepQueue(std::move(batch.steps));  // else none were asked for
  track.may_have_alerts = false;
  track.alerts_read += batch.alerts.size();
  for (model::Alert& alert : batch.alerts) {
    if (stored_by_ranks_.insert(key_of(alert)).second || !recorded_.contains(key_of(alert)))
      imports_.push_back(std::move(alert));
  }
}

void JobView::conclude() {
  const auto tracks = aligner_.tracks | std::views::values;
  if (checkpoint_.has_concluded ||
      std::ranges::any_of(tracks, [](const Track& track) { return !track.queue.empty(); }))
    return;
  const auto row = [](const Track& track) -> const RunRow& { return track.member.row; };
  const RunRow& first = row(*std::ranges::min_element(tracks, died_first, row));
  if (first.state != query::RunState::died && !std::ranges::all_of(tracks, has_ended, row)) return;
  recorder().hear(model::RunEnd{first.ending.value_or(model::Ending::finished), first.error},
                  culprit_of(first, ""));
  checkpoint_.has_concluded = true;
  is_saved_ = false;
}

// The others wait for the rank that stalled first. It has the fewest steps, or has not run for the longest.
void JobView::judge_silence() {
  std::vector<std::tuple<std::optional<std::int64_t>, double, std::int32_t>> order;
  for (const auto& [rank, listener] : listeners_) {
    const RunRow& row = aligner_.tracks.at(rank).member.row;
    if (!has_ended(row) && listener.silence.idle_s >= 0)
      order.emplace_back(row.last_step, -listener.silence.blocked_s, rank);
  }
  if (order.empty()) return;
  std::ranges::sort(order);
  const auto [step, blocked, rank] = order.front();
  const bool is_clear = order.size() == 1 || step < std::get<0>(order[1]) ||
                        blocked + kSilenceResolutionS < std::get<1>(order[1]);
  const RunRow& row = aligner_.tracks.at(rank).member.row;
  const char* among =
      std::ssize(aligner_.tracks) < sample_.world_size ? " stalled first on its node" : " stalled first";
  recorder().hear(listeners_.at(rank).silence,
                  is_clear ? culprit_of(row, among) : Culprit{std::nullopt, "every rank on " + row.host});
}

// Commits, and passes new alerts to the connected ranks. What the ranks have stored and the rules here have
// not raised, such as a stall or another node's finding, is recorded too.
void JobView::publish() {
  for (model::Alert& alert : recorder_ ? recorder_->take_alerts() : std::vector<model::Alert>()) {
    recorded_.insert(key_of(alert));
    if (listeners_.empty() || (stored_by_ranks_.contains(key_of(alert)) && alert.rule != kConfigRule))
      continue;
    const auto blamed = listeners_.find(alert.rank.value_or(-1));
    const std::int32_t carrier = (blamed != listeners_.end() ? blamed : listeners_.begin())->first;
    for (auto& [rank, listener] : listeners_)
      (rank == carrier ? listener.mail.own : listener.mail.echoes).push_back(alert);
  }
  std::ranges::stable_sort(imports_, {}, &model::Alert::step);
  std::erase_if(imports_, [&](const model::Alert& alert) {
    if (alert.step > aligner_.last.step && !checkpoint_.has_concluded && aligner_.sequence > 0) return false;
    // A node that blames no rank adds nothing to the same finding here, whomever that blames.
    const auto next = recorded_.lower_bound(key_of(alert));
    const bool is_known =
        next != recorded_.end() && *next == AlertKey(alert.step, alert.rule, alert.severity,
                                                     alert.rank ? alert.rank : std::get<3>(*next));
    if (is_known) return true;
    recorder().keep(alert);
    recorded_.insert(key_of(alert));
    return true;
  });
  if (recorder_) {
    recorder_->commit();
    const RunRow& row = recorder_->row();
    if (std::exchange(checkpoint_.warnings, row.warnings) != row.warnings) is_saved_ = false;
    if (std::exchange(checkpoint_.criticals, row.criticals) != row.criticals) is_saved_ = false;
  }
  if (is_saved_) return;
  checkpoint_.sequence = aligner_.sequence;
  checkpoint_.last = aligner_.last;
  checkpoint_.has_missed = aligner_.has_missed;
  checkpoint_.cursors.clear();
  for (const Track& track : aligner_.tracks | std::views::values) checkpoint_.cursors.push_back(track.cursor);
  checkpoint_.save(folder_);
  is_saved_ = true;
}

}  // namespace monitor::daemon
