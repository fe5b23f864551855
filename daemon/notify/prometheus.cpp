#include "daemon/notify/prometheus.hpp"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <map>

#include "daemon/notify/checksum.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/summary.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon::notify {
namespace {

using namespace std::chrono_literals;
using model::Severity;
using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr std::size_t kMaxRuns = 256;
constexpr std::size_t kMaxRules = 64;  // of one run, as is the next
constexpr std::size_t kMaxScalars = 64;
constexpr std::size_t kMaxLabelBytes = 128;
constexpr auto kShownAfterEnd = 5min;
constexpr auto kWaitForScrape = 2min;

// One byte that is not UTF-8 would fail the whole scrape.
std::string label(const std::string& text) {
  return query::Json<std::string>::read(query::to_json(model::printable(text).substr(0, kMaxLabelBytes)));
}

double seconds(std::int64_t time_ns) { return static_cast<double>(time_ns) * 1e-9; }

struct RunFigures {
  Labels labels;
  std::int32_t world_size = 1;
  Checksums checksums;
  model::StepSummary last;
  double steps = 0, lost_steps = 0, skipped_steps = 0, non_finite_steps = 0;
  double last_non_finite_s = 0;
  std::map<Severity, double> alerts{{Severity::info, 0}, {Severity::warning, 0}, {Severity::critical, 0}};
  std::map<std::pair<std::string, Severity>, double> last_alert_s;
  std::map<std::string, double> scalars;
  std::optional<model::Ending> ending;
  std::optional<os::Clock::time_point> left;
};

// Gathers samples into their families.
class Page {
 public:
  Labels labels;  // of the samples that follow

  void add(const std::string& name, const char* help, std::optional<double> value, const Labels& more = {}) {
    if (!value) return;
    MetricFamily& family = families_[name];
    const auto type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    if (family.metric.empty()) family = {"libmonitor_" + name, help, type};
    prometheus::ClientMetric& sample = family.metric.emplace_back();
    sample.label = labels;
    sample.label.append_range(more);
    sample.counter.value = sample.gauge.value = *value;
  }

  std::vector<MetricFamily> finish() {
    std::vector<MetricFamily> list;
    list.reserve(families_.size());
    for (auto& [name, family] : families_) list.push_back(std::move(family));
    return list;
  }

 private:
  std::map<std::string, MetricFamily> families_;
};

void add_last_step(Page& page, const model::StepSummary& step) {
  page.add("step", "The number of the last step.", step.step);
  page.add("last_step_timestamp_seconds", "When the trainer submitted it.", seconds(step.time_ns));
  page.add("loss", "Its loss.", step.loss);
  page.add("loss_scale", "Its loss scale.", step.scale_before);
  page.add("grad_norm", "Its unscaled gradient norm; absent when not finite.", grad_norm_of(step));
  page.add("non_finite_elements", "NaN and infinite elements in its gradients.",
           step.totals.non_finite_count);
}

void add_rank(Page& page, const RunFigures& run) {
  page.add("world_size", "How many ranks its job has.", run.world_size);
  const auto& share = run.last.ranks.share;
  page.add("before_reduce", "1 if its gradients' figures are from before the all-reduce.",
           share && share->is_local);
  if (const auto& checksum = run.checksums.latest()) {
    const Labels layout{{"layout", formatted("{:016x}", checksum->layout)}};
    page.add("checksum", "Of its gradients over 256 steps.", static_cast<std::uint32_t>(checksum->value),
             layout);
    page.add("checksum_step", "The last of those steps.", checksum->last_step, layout);
    page.add("checksum_is_replica", "1 if other ranks own all those gradients.", checksum->is_replica,
             layout);
  }
}

void add_run(Page& page, const RunFigures& run) {
  page.labels = run.labels;
  page.add("run_open", "1 until the run ends.", !run.ending);
  page.add("run_died", "1 once it has ended other than by finishing.",
           run.ending && run.ending != model::Ending::finished);
  page.add("steps_total", "Steps recorded.", run.steps);
  page.add("lost_steps_total", "Steps that were not recorded.", run.lost_steps);
  page.add("skipped_steps_total", "Steps that the trainer skipped.", run.skipped_steps);
  page.add("non_finite_steps_total", "Steps with a NaN or infinite gradient.", run.non_finite_steps);
  page.add("last_non_finite_timestamp_seconds", "When the last of those was, or 0.", run.last_non_finite_s);
  if (run.steps > 0) add_last_step(page, run.last);
  if (run.world_size > 1) add_rank(page, run);
  for (const auto& [severity, count] : run.alerts) {
    page.add("alerts_total", "Alerts raised.", count, {{"severity", std::string(name_of(severity))}});
  }
  for (const auto& [rule, time_s] : run.last_alert_s) {
    page.add("last_alert_timestamp_seconds", "When each rule last raised an alert.", time_s,
             {{"rule", rule.first}, {"severity", std::string(name_of(rule.second))}});
  }
  std::map<std::string, double> scalars;  // two names may give one label
  for (const auto& [name, value] : run.scalars) scalars[label(name)] = value;
  for (const auto& [name, value] : scalars) {
    page.add("scalar", "The last value of each of the trainer's scalars.", value, {{"name", name}});
  }
}

}  // namespace

class Endpoint::Figures : public prometheus::Collectable {
 public:
  explicit Figures(Outbox& outbox) : outbox_(outbox) {}

  std::vector<MetricFamily> Collect() const override {
    Page page;
    const Outbox::Counts counts = outbox_.counts();
    page.add("notifications_waiting", "Alerts that wait for a webhook or command.", counts.waiting);
    page.add("notifications_delivered_total", "Those delivered.", counts.delivered);
    page.add("notifications_lost_total", "Those given up on.", counts.lost);

    std::unique_lock lock(mutex);
    const auto now = last_scrape.emplace(os::Clock::now());
    const auto shown = runs;  // so that a run's thread waits only for the copy
    lock.unlock();
    for (const auto& [id, run] : shown) {
      if (!run.left || now - *run.left < kShownAfterEnd) add_run(page, run);
    }
    return page.finish();
  }

  template <class Change>
  void change(const std::string& id, Change apply) {
    const std::scoped_lock lock(mutex);
    if (const auto found = runs.find(id); found != runs.end()) apply(found->second);
  }

  mutable std::mutex mutex;  // guards the next two
  mutable std::optional<os::Clock::time_point> last_scrape;
  std::map<std::string, RunFigures> runs;

 private:
  Outbox& outbox_;
};

struct Endpoint::Server : prometheus::Exposer {
  using Exposer::Exposer;
};

Endpoint::Endpoint(const std::string& address, Outbox& outbox) : figures_(std::make_shared<Figures>(outbox)) {
  try {
    server_ = std::make_unique<Server>(std::vector<std::string>{"listening_ports", address, "num_threads",
                                                                "2", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    throw std::runtime_error("cannot listen for Prometheus on " + address +
                             ": the port is taken, or the address is not one of this machine");
  }
  server_->RegisterCollectable(figures_);
}

Endpoint::~Endpoint() = default;

bool Endpoint::show(const model::RunInfo& run) {
  // Prometheus keeps the label `job` for its own scrape job.
  const Labels labels{{"run", label(run.name)},
                      {"job_id", label(run.job)},
                      {"attempt", std::to_string(run.attempt)},
                      {"rank", std::to_string(run.rank)},
                      {"host", label(run.host)}};
  const std::scoped_lock lock(figures_->mutex);
  auto& runs = figures_->runs;
  std::erase_if(runs,
                [&](const auto& entry) { return entry.first != run.id && entry.second.labels == labels; });
  if (runs.size() >= kMaxRuns && !runs.contains(run.id)) {
    const auto longest_gone = std::ranges::min_element(
        runs, {}, [](const auto& entry) { return entry.second.left.value_or(os::Clock::time_point::max()); });
    if (!longest_gone->second.left) return false;
    runs.erase(longest_gone);
  }
  runs[run.id].labels = labels;
  runs[run.id].world_size = run.world_size;
  runs[run.id].left.reset();
  return true;
}

void Endpoint::add(const std::string& id, const model::StepRecord& record) {
  figures_->change(id, [&](RunFigures& run) {
    if (record.sequence <= run.last.sequence) return;
    run.last = summarize(record, run.last);
    if (run.steps > 0)
      run.lost_steps += run.last.gap_before;  // before that, another daemon may have had them
    ++run.steps;
    if (run.world_size > 1) run.checksums.add(record);
    if (record.skipped.value_or(false)) ++run.skipped_steps;
    if (record.totals.non_finite_count > 0) {
      ++run.non_finite_steps;
      run.last_non_finite_s = seconds(record.time_ns);
    }
    for (const auto& [name, value] : run.last.scalars) {
      if (run.scalars.size() < kMaxScalars || run.scalars.contains(name)) run.scalars[name] = value;
    }
  });
}

void Endpoint::add(const std::string& id, const model::Alert& alert) {
  figures_->change(id, [&](RunFigures& run) {
    ++run.alerts[alert.severity];
    std::pair rule{label(alert.rule), alert.severity};
    if (run.last_alert_s.size() >= kMaxRules && !run.last_alert_s.contains(rule)) rule.first = "other";
    run.last_alert_s[rule] = seconds(os::wall_time_ns());
  });
}

void Endpoint::leave(const std::string& id, std::optional<model::Ending> ending) {
  figures_->change(id, [&](RunFigures& run) {
    run.ending = ending;
    run.left = os::Clock::now();
  });
}

bool Endpoint::awaits_scrape() const {
  const std::scoped_lock lock(figures_->mutex);
  return figures_->last_scrape && std::ranges::any_of(figures_->runs, [&](const auto& entry) {
           const auto& left = entry.second.left;
           return left > figures_->last_scrape && os::Clock::now() - *left < kWaitForScrape;
         });
}

}  // namespace monitor::daemon::notify
