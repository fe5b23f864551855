#include "daemon/runs/recorder.hpp"

#include <format>
#include <utility>

#include "daemon/history/reader.hpp"
#include "daemon/rules/scale_log.hpp"
#include "daemon/runs/state.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/os/machine.hpp"

namespace monitor::daemon {
namespace {

history::Head first_head(const model::RunInfo& run, const Config& config, std::int64_t now_ns) {
  return {.run = {.id = run.id,
                  .name = run.name,
                  .job = run.job,
                  .attempt = run.attempt,
                  .rank = run.rank,
                  .host = run.host,
                  .pid = run.pid,
                  .command = run.command,
                  .started_ns = run.started_ns,
                  .updated_ns = now_ns,
                  .slurm_job = run.slurm_job},
          .process_birth = os::process_birth(run.pid),
          .heartbeat_ns = now_ns,
          .config = config.text};
}

}  // namespace

Recorder::Recorder(const std::filesystem::path& file, const model::RunInfo& run, Config config, Clock clock,
                   Observer observer, FindResumed find_resumed)
    : observer_(std::move(observer)),
      find_resumed_(std::move(find_resumed)),
      file_(file),
      config_(std::move(config)),
      clock_(std::move(clock)),
      writer_(file, first_head(run, config_, clock_()), config_.detail_bytes),
      last_(history::Reader(file).last_step()),
      stored_sequence_(last_.sequence) {}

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
  for (const model::ScaleDecision& decision : scale_decisions(last_, step)) writer_.add(decision);
  for (const model::Alert& alert : evaluate(config_.rules, rules_, record, step)) {
    writer_.add(alert);
    alerts_.push_back(alert);
    if (alert.severity != model::Severity::info) notices_.push_back(model::printable(line_of(alert)));
  }
  last_ = std::move(step);
}

std::vector<std::string> Recorder::commit() {
  if (writer_.has_news() || std::abs(clock_() - writer_.committed_ns()) >= kHeartbeat.count()) store();
  return std::exchange(notices_, {});
}

void Recorder::end(const model::RunEnd& how) {
  writer_.add(how);
  store();
}

void Recorder::store() {
  if (last_.sequence > 0) observer_(last_.placement);
  try {
    writer_.commit(clock_());
  } catch (const std::exception& error) {
    throw std::runtime_error(std::format("cannot write {}: {}", file_.string(), error.what()));
  }
  stored_sequence_ = last_.sequence;
}

}  // namespace monitor::daemon
