// A connected rank of a job. Its file gets its steps unjudged, and the alerts of its node's view.
#pragma once

#include "daemon/jobs/view.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::daemon {

class RankSink : public RunSink {
 public:
  // The rank has been attached to the view.
  RankSink(std::unique_ptr<Recorder> recorder, std::shared_ptr<JobView> view)
      : recorder_(std::move(recorder)), view_(std::move(view)) {}
  ~RankSink() override { view_->detach(recorder_->row().rank); }
  RankSink(const RankSink&) = delete;
  RankSink& operator=(const RankSink&) = delete;

  [[nodiscard]] model::PlacementPolicy placement_policy() const override {
    return recorder_->placement_policy();
  }
  [[nodiscard]] std::uint64_t stored_sequence() const override { return recorder_->stored_sequence(); }
  [[nodiscard]] const notify::Settings& notify_settings() const override {
    return recorder_->notify_settings();
  }
  std::vector<model::Alert> take_alerts() override { return std::exchange(own_, {}); }
  std::vector<model::Alert> take_echoes() override { return std::exchange(echoes_, {}); }
  std::vector<model::Alert> take_troubles() override { return std::exchange(troubles_, {}); }
  void append(model::StepRecord record) override { recorder_->append(std::move(record)); }

  std::vector<std::string> commit() override {
    recorder_->commit();
    exchange_news();
    return std::exchange(notices_, {});
  }

  void end(const model::RunEnd& how) override {
    recorder_->end(how);
    exchange_news();
  }

 private:
  void exchange_news() {
    JobView::Mail mail = view_->report(recorder_->row(), recorder_->silence());
    if (mail.trouble) notices_.push_back(model::printable(troubles_.emplace_back(*mail.trouble).message));
    for (const model::Alert& alert : mail.own) {
      if (is_for_terminal(alert)) notices_.push_back(model::printable(line_of(alert)));
    }
    for (const auto& [alerts, kept] : {std::pair{&mail.own, &own_}, {&mail.echoes, &echoes_}}) {
      for (model::Alert& alert : *alerts) recorder_->keep(kept->emplace_back(std::move(alert)));
    }
    if (!mail.own.empty() || !mail.echoes.empty()) recorder_->commit();
  }

  const std::unique_ptr<Recorder> recorder_;
  const std::shared_ptr<JobView> view_;
  std::vector<model::Alert> own_;
  std::vector<model::Alert> echoes_;
  std::vector<model::Alert> troubles_;
  std::vector<std::string> notices_;
};

}  // namespace monitor::daemon
