#include "daemon/notify/notifier.hpp"

#include <algorithm>
#include <utility>

namespace monitor::daemon::notify {
namespace {

constexpr std::size_t kMaxEndpoints = 8;
constexpr std::chrono::seconds kBetweenListens{5};

// Lines for a trainer's terminal, from any thread.
class Complaints {
 public:
  void add(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(line);
  }

  void move_to(std::vector<std::string>& lines) {
    const std::scoped_lock lock(mutex_);
    lines.append_range(lines_);
    lines_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace

class Notifier::Sink : public RunSink {
 public:
  Sink(Notifier& notifier, model::RunInfo run, std::string config, std::unique_ptr<RunSink> recorder)
      : notifier_(notifier),
        run_(std::move(run)),
        config_(std::move(config)),
        recorder_(std::move(recorder)) {
    follow_config();
  }

  ~Sink() override {
    pass_on_alerts();  // those of a commit that failed: a full disk must not keep them quiet
    if (endpoint_ != nullptr) endpoint_->leave(run_.id, ending_);
  }

  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  [[nodiscard]] model::PlacementPolicy placement_policy() const override {
    return recorder_->placement_policy();
  }
  [[nodiscard]] std::uint64_t stored_sequence() const override { return recorder_->stored_sequence(); }
  [[nodiscard]] const Settings& notify_settings() const override { return recorder_->notify_settings(); }
  std::vector<model::Alert> take_alerts() override { return std::exchange(alerts_, {}); }
  std::vector<model::Alert> take_echoes() override { return recorder_->take_echoes(); }

  void append(model::StepRecord record) override {
    if (endpoint_ != nullptr) endpoint_->add(run_.id, record);
    last_step_ = record.step;
    recorder_->append(std::move(record));
  }

  // Receivers hear after the commit, so that a command finds its alert in the history.
  std::vector<std::string> commit() override {
    std::vector<std::string> lines = store();
    follow_config();
    pass_on_alerts();
    complaints_->move_to(lines);
    return lines;
  }

  void end(const model::RunEnd& how) override {
    ending_ = how.ending;
    recorder_->end(how);
    pass_on_alerts();
  }

 private:
  // Steps that cannot be stored are not judged either, so the silence that follows must not pass for health.
  std::vector<std::string> store() try {
    const std::uint64_t before = stored_sequence();
    std::vector<std::string> lines = recorder_->commit();
    if (stored_sequence() > before) notifier_.note_storing(run_.id, true);
    return lines;
  } catch (const std::exception& error) {
    if (notifier_.note_storing(run_.id, false)) {
      tell_receivers(
          {.step = last_step_,
           .rule = std::string(kHistoryRule),
           .severity = model::Severity::critical,
           .message = std::string(error.what()) + "; no step is stored or judged until that ends"});
    }
    throw;
  }

  void tell_receivers(const model::Alert& alert) {
    if (endpoint_ != nullptr) endpoint_->add(run_.id, alert);
    for (const Receiver& receiver : notify_settings().receivers) {
      if (alert.severity < receiver.severity) continue;
      notifier_.outbox_.add(receiver, {run_, alert, config_}, std::bind_front(&Complaints::add, complaints_));
    }
  }

  // Another daemon may hold the port for a minute after its last run, so a failure is tried again.
  void follow_config() {
    const std::string& wanted =
        notifier_.prometheus_.empty() ? notify_settings().prometheus : notifier_.prometheus_;
    const bool is_new = std::exchange(address_, wanted) != wanted;
    if (is_new && endpoint_ != nullptr) std::exchange(endpoint_, nullptr)->leave(run_.id, std::nullopt);
    if (wanted.empty() || endpoint_ != nullptr || (!is_new && os::Clock::now() < next_listen_)) return;
    next_listen_ = os::Clock::now() + kBetweenListens;
    try {
      Endpoint& endpoint = notifier_.endpoint_at(wanted);
      if (!endpoint.show(run_)) throw std::runtime_error("too many runs are shown to Prometheus");
      endpoint_ = &endpoint;
    } catch (const std::exception& error) {
      if (is_new) complaints_->add(std::string(error.what()) + "; trying again");
    }
  }

  void pass_on_alerts() {
    for (const model::Alert& alert : recorder_->take_troubles()) tell_receivers(alert);
    for (model::Alert& alert : recorder_->take_alerts()) {
      tell_receivers(alert);
      alerts_.push_back(std::move(alert));
    }
  }

  Notifier& notifier_;
  const model::RunInfo run_;
  const std::string config_;
  const std::unique_ptr<RunSink> recorder_;
  const std::shared_ptr<Complaints> complaints_ = std::make_shared<Complaints>();
  std::vector<model::Alert> alerts_;
  std::int64_t last_step_ = 0;
  std::optional<model::Ending> ending_;
  std::string address_;
  Endpoint* endpoint_ = nullptr;
  os::Clock::time_point next_listen_;
};

Notifier::Notifier(RunSinks& recorders, const os::Paths& paths, const std::string& prometheus)
    : recorders_(recorders), prometheus_(listening_address(prometheus).value_or("")), outbox_(paths) {
  if (prometheus.empty()) return;
  if (prometheus_.empty()) throw std::invalid_argument("'" + prometheus + "' is not " + kListeningAddress);
  endpoint_at(prometheus_);
}

std::unique_ptr<RunSink> Notifier::open(const model::RunInfo& run, const std::filesystem::path& config) {
  return std::make_unique<Sink>(*this, run, config, recorders_.open(run, config));
}

bool Notifier::is_busy() {
  const std::scoped_lock lock(mutex_);
  return outbox_.counts().waiting > 0 ||
         std::ranges::any_of(endpoints_, [](const auto& entry) { return entry.second.awaits_scrape(); });
}

bool Notifier::note_storing(const std::string& id, bool works) {
  const std::scoped_lock lock(mutex_);
  return works ? unstorable_.erase(id) > 0 : unstorable_.insert(id).second;
}

Endpoint& Notifier::endpoint_at(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  if (endpoints_.size() >= kMaxEndpoints && !endpoints_.contains(address)) {
    throw std::runtime_error("the daemon listens for Prometheus on too many addresses");
  }
  return endpoints_.try_emplace(address, address, outbox_).first->second;
}

}  // namespace monitor::daemon::notify
