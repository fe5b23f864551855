// A connected run: its steps go through the loss-scale log and the rules into the history.
#pragma once

#include <functional>
#include <utility>

#include "daemon/config/config.hpp"
#include "daemon/history/writer.hpp"
#include "daemon/ingest/sink.hpp"
#include "daemon/rules/rules.hpp"
#include "daemon/rules/silence.hpp"
#include "daemon/runs/attempts.hpp"
#include "daemon/runs/clock.hpp"

namespace monitor::daemon {

// Whether the trainer's terminal shows it. Whoever edits a config wants to see that it took.
bool is_for_terminal(const model::Alert& alert);

// Whom an alert about a silence or an ending is about.
struct Culprit {
  std::optional<std::int32_t> rank;
  std::string words;
};

// A rank of a job is stored and not judged. The merged steps are, by a recorder that has no process (pid 0).
class Recorder : public RunSink {
 public:
  // Is told the last step's placement at each commit. It is destroyed once the file is closed.
  using Observer = std::function<void(model::Placement)>;
  // Is asked once, with the first step.
  using FindResumed = std::function<std::optional<Resumed>(const model::StepRecord&)>;

  Recorder(const std::filesystem::path& file, const model::RunInfo& run, Config config, Clock clock,
           Observer observer, FindResumed find_resumed);

  [[nodiscard]] model::PlacementPolicy placement_policy() const override { return config_.placement; }
  [[nodiscard]] std::uint64_t stored_sequence() const override { return stored_sequence_; }
  void append(model::StepRecord record) override;
  std::vector<std::string> commit() override;
  std::vector<model::Alert> take_alerts() override { return std::exchange(alerts_, {}); }
  [[nodiscard]] const notify::Settings& notify_settings() const override { return config_.notify; }
  void end(const model::RunEnd& how) override;

  [[nodiscard]] const query::RunRow& row() const { return writer_.row(); }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] Silence silence() const { return last_silence_; }

  // For merged steps: what has become of the ranks.
  void hear(Silence silence, const Culprit& culprit);
  void hear(const model::RunEnd& how, const Culprit& culprit);

  // Stores an alert that was raised elsewhere.
  void keep(const model::Alert& alert) { writer_.add(alert); }

 private:
  model::StepSummary resume(const model::StepRecord& first);
  void raise(const Judge::Alerts& alerts);
  void raise(Judge::Alerts alerts, const Culprit& culprit);
  void follow_config();
  void apply(Config edited);
  void store();

  bool is_rank_;
  Observer observer_;
  FindResumed find_resumed_;
  std::filesystem::path file_;
  Config config_;
  Clock clock_;
  history::Writer writer_;
  model::StepSummary last_;
  std::uint64_t stored_sequence_;
  bool has_ended_ = false;
  Judge judge_;
  std::optional<SilenceMeter> silence_;  // none for a notebook
  Silence last_silence_;
  ConfigFile config_file_;
  bool has_polled_config_ = false;
  std::int64_t config_polled_ns_ = 0;
  bool must_save_rules_ = false;  // something has changed the judge that the stored steps would not repeat
  std::uint64_t rules_saved_sequence_ = 0;
  std::int64_t rules_saved_ns_;
  std::vector<std::string> notices_;
  std::vector<model::Alert> alerts_;
};

}  // namespace monitor::daemon
