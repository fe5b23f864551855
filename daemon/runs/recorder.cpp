#include "daemon/runs/recorder.hpp"

#include <utility>

#include "daemon/history/failure.hpp"
#include "daemon/history/reader.hpp"
#include "daemon/rules/scale_log.hpp"
#include "daemon/rules/wording.hpp"
#include "daemon/runs/replay.hpp"
#include "daemon/runs/state.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/query/run_info.hpp"

namespace monitor::daemon {
namespace {

constexpr std::int64_t kConfigPollNs = 250'000'000;
// These bound the steps that a restarted daemon judges again, to get from the saved state to the last step.
constexpr std::int64_t kSaveRulesNs = 15'000'000'000;
constexpr std::uint64_t kSaveRulesSteps = 2000;

history::Head first_head(const model::RunInfo& run, const Config& config, std::int64_t now_ns) {
  query::RunRow row = query::first_row_of(run);
  row.updated_ns = now_ns;
  row.restarts = run.attempt;
  return {.run = std::move(row),
          .process_birth = os::process_birth(run.pid),
          .heartbeat_ns = now_ns,
          .config = config.text};
}

}  // namespace

bool is_for_terminal(const model::Alert& alert) {
  return alert.severity != model::Severity::info || alert.rule == kConfigRule;
}

Recorder::Recorder(const std::filesystem::path& file, const model::RunInfo& run, Config config, Clock clock,
                   Observer observer, FindResumed find_resumed)
    : is_rank_(run.world_size > 1),
      observer_(std::move(observer)),
      find_resumed_(std::move(find_resumed)),
      file_(file),
      config_(std::move(config)),
      clock_(std::move(clock)),
      writer_(file, first_head(run, config_, clock_()), config_.detail_bytes),
      last_(history::Reader(file).last_step()),
      stored_sequence_(last_.sequence),
      judge_(config_.rules),
      config_file_(config_.file),
      rules_saved_ns_(clock_()) {
  if (!is_rank_) catch_up(judge_, history::Reader(file));
  if (run.pid != 0 && !is_interactive(run.command)) silence_.emplace(run.pid, clock_());
}

// Returns the last step of the attempt that this one continues, or a default one.
model::StepSummary Recorder::resume(const model::StepRecord& first) {
  std::optional<Resumed> earlier = find_resumed_(first);
  if (!earlier) return {};
  writer_.resume(earlier->run_id, earlier->attempt);
  // That step cannot have decided the new attempt's scale, so any change is a reset.
  model::StepSummary& last = earlier->last_step;
  if (!last.scale_after) last.scale_after = last.scale_before;
  return last;
}

void Recorder::append(model::StepRecord record) {
  if (record.sequence <= last_.sequence) return;  // sent again after a reconnection
  model::StepSummary step = summarize(record, last_);
  writer_.add(record, step);
  if (last_.sequence == 0) last_ = resume(record);
  if (!is_rank_ || step.sequence == 1) {  // only a rank's own file knows of the attempt before
    for (const model::ScaleDecision& decision : scale_decisions(last_, step)) writer_.add(decision);
  }
  if (!is_rank_) raise(judge_.step(record, step));
  if (silence_) silence_->note_step();
  last_ = std::move(step);
}

void Recorder::raise(const Judge::Alerts& alerts) {
  if (is_rank_) return;
  for (const model::Alert& alert : alerts) {
    writer_.add(alert);
    alerts_.push_back(alert);
    if (is_for_terminal(alert)) notices_.push_back(model::printable(line_of(alert)));
  }
}

void Recorder::raise(Judge::Alerts alerts, const Culprit& culprit) {
  must_save_rules_ = must_save_rules_ || !alerts.empty();
  for (model::Alert& alert : alerts) {
    if (alert.severity == model::Severity::info || alert.rule == kConfigRule) continue;
    alert.rank = culprit.rank;
    alert.message = culprit.words + ": " + alert.message;
  }
  raise(alerts);
}

void Recorder::hear(Silence silence, const Culprit& culprit) { raise(judge_.silence(silence), culprit); }

void Recorder::hear(const model::RunEnd& how, const Culprit& culprit) { raise(judge_.end(how), culprit); }

void Recorder::follow_config() {
  if (std::abs(clock_() - config_polled_ns_) < kConfigPollNs) return;
  config_polled_ns_ = clock_();
  try {
    if (auto edited = config_file_.poll()) apply(std::move(*edited));
  } catch (const BadConfig& error) {
    has_polled_config_ = true;
    raise({config_alert(
        last_.step, model::Severity::warning,
        formatted("the edit was not applied, and the rules stay as they were: {}", error.what()))});
  }
}

void Recorder::apply(Config edited) {
  config_.notify = std::move(edited.notify);
  if (!std::exchange(has_polled_config_, true) && edited.text == config_.text) return;
  std::string news = formatted("applied the edit of {}: {}", config_.file.string(),
                               describe_changes(config_.rules, edited.rules));
  if (edited.placement != config_.placement || edited.detail_bytes != config_.detail_bytes) {
    news += "; `scan` and `history` do not change under a connected trainer";
  }
  raise({config_alert(last_.step, model::Severity::info, news)});
  judge_.set_rules(edited.rules);
  config_.rules = std::move(edited.rules);
  config_.text = std::move(edited.text);
  must_save_rules_ = true;
}

std::vector<std::string> Recorder::commit() {
  if (has_ended_ && writer_.has_news()) store();  // a job's last alerts follow the end of its last rank
  if (has_ended_) return std::exchange(notices_, {});
  follow_config();
  if (silence_) last_silence_ = silence_->measure(clock_());
  if (silence_ && !is_rank_) {
    const Judge::Alerts stalls = judge_.silence(last_silence_);
    must_save_rules_ = must_save_rules_ || !stalls.empty();
    raise(stalls);
  }
  const std::uint64_t unsaved_steps = last_.sequence - rules_saved_sequence_;
  if (must_save_rules_ || unsaved_steps >= kSaveRulesSteps ||
      (writer_.has_news() && std::abs(clock_() - rules_saved_ns_) >= kSaveRulesNs)) {
    writer_.keep_rules(config_.text, judge_.save());
    must_save_rules_ = false;
    rules_saved_sequence_ = last_.sequence;
    rules_saved_ns_ = clock_();
  }
  if (writer_.has_news() || std::abs(clock_() - writer_.committed_ns()) >= kHeartbeat.count()) store();
  return std::exchange(notices_, {});
}

void Recorder::end(const model::RunEnd& how) {
  has_ended_ = true;
  raise(judge_.end(how));
  // A trainer that misses our answer ends its run again with the next daemon, which must not repeat the
  // alerts.
  writer_.keep_rules(config_.text, how.ending == model::Ending::finished ? "" : judge_.save());
  writer_.add(how);
  store();
}

void Recorder::store() {
  if (last_.sequence > 0) observer_(last_.placement);
  try {
    writer_.commit(clock_());
  } catch (const std::exception& error) {
    history::fail_to_write(file_, error);
  }
  stored_sequence_ = last_.sequence;
}

}  // namespace monitor::daemon
