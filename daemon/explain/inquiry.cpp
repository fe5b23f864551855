#include "daemon/explain/inquiry.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "daemon/rules/wording.hpp"

namespace monitor::explain {
namespace {

using daemon::OverflowCause;
using model::Alert;
using model::Severity;
using model::StepSummary;
using query::Finding;

// In recorded steps. The baselines learn from the start of a window, and its end shows what lasts.
constexpr std::int64_t kStepsBefore = 320;
constexpr std::int64_t kStepsAfter = 128;
constexpr std::int64_t kEndSteps = 15;
constexpr std::int64_t kEpisodeGap = 100;  // between two alerts
constexpr std::size_t kAlertDelay = 3;     // an alert may come when its steps are just over
constexpr std::size_t kMostEpisodes = 6;   // that are looked into
constexpr std::uint64_t kRoutineOverflows = 4;
constexpr std::size_t kUnjudgedSteps = 40;

// The others say that the steps stopped, which the ending tells better, or that the config has a fault.
bool is_about_steps(const Alert& alert) {
  return alert.rule != "stalled-trainer" && alert.rule != "hung-trainer" && alert.rule != "trainer-died" &&
         alert.rule != daemon::kConfigRule;
}

// With hindsight: the first clean step shows how near to the limit the values were.
OverflowCause cause_of(const Breakdown& breakdown) {
  constexpr double kNearLimitDoublings = 4;
  const OverflowCause at_first = daemon::cause_of(breakdown.first_step());
  if (at_first == OverflowCause::every_scale) return at_first;
  const OverflowCause at_last = daemon::cause_of(breakdown.last);
  if (!breakdown.cured) return at_last;
  const auto headroom = model::headroom(breakdown.cured->largest_gradient, kernels::DType::float16);
  if (breakdown.cured->scale_before < breakdown.last.scale_before &&
      headroom.value_or(INFINITY) < kNearLimitDoublings) {
    return OverflowCause::scale_too_high;
  }
  return at_last == OverflowCause::unclear ? at_first : at_last;
}

// Alerts that follow each other closely.
struct Episode {
  std::span<const Alert> alerts;

  [[nodiscard]] const Alert& worst() const { return *std::ranges::max_element(alerts, {}, &Alert::severity); }
};

class Inquiry {
 public:
  Inquiry(const Source& source, const StepSummary& subject) : source_(source), subject_(subject) {
    for (Alert& alert : source.reader().alerts(0)) {
      if (alert.attempt == source.attempt().attempt && alert.severity != Severity::info &&
          is_about_steps(alert)) {
        alerts_.push_back(std::move(alert));
      }
    }
    std::ranges::stable_sort(alerts_, {}, &Alert::step);
  }

  Case run(bool is_whole_run) {
    Case found{.is_whole_run = is_whole_run, .subject = subject_};
    const std::int64_t start = start_of_streak();
    found.trouble = trace_at(start, 0);
    if (is_broken(subject_)) found.breakdown = breakdown_in(found.trouble, start, subject_);
    // A run's last step is nothing special: it is the story only when it is clearly wrong.
    if (is_whole_run && !ends_badly(found)) {
      found.trouble.swings.clear();
      found.breakdown.reset();
    }

    const std::int64_t horizon = is_broken(subject_) ? start - 1 : subject_.step;
    std::optional<Lead> lead = best_lead(horizon, is_whole_run);
    if (lead && takes_over(*lead, found)) {
      found.trouble = std::move(lead->trouble);
    } else {
      lead.reset();
    }
    if (!found.breakdown && found.has_trouble()) find_breakdown_within(found);
    if (found.breakdown && !found.breakdown->cured)
      drop_consequences(found, found.breakdown->first_step().step);
    share_out_alerts(found, lead ? lead->episode.alerts : std::span<const Alert>());
    found.finding = finding_of(found);
    return found;
  }

 private:
  struct Lead {
    Episode episode;
    Trouble trouble;
  };

  [[nodiscard]] std::int64_t start_of_streak() const {
    if (subject_.bad_steps < 2) return subject_.step;
    const auto first =
        source_.step_after(subject_.sequence - std::min(subject_.sequence, subject_.bad_steps));
    return std::min(subject_.step, first ? first->step : subject_.step);
  }

  [[nodiscard]] Trouble trace_at(std::int64_t step, std::size_t look_back) const {
    return trace(source_.window(step, kStepsBefore, kStepsAfter), step, look_back);
  }

  const Window& end_window(std::int64_t horizon) {
    if (!end_) end_ = source_.window(horizon, kEndSteps, 0);
    return *end_;
  }

  static bool ends_badly(const Case& found) {
    if (!found.breakdown) {
      // The rules have had their say on what is older.
      const Trouble& trouble = found.trouble;
      return trouble.lasts() && trouble.is_notable() && trouble.last - trouble.onset < kUnjudgedSteps;
    }
    return found.breakdown->cause == OverflowCause::every_scale ||
           found.subject.bad_steps > kRoutineOverflows;
  }

  // The streak that holds `step`. `latest` is its last known step, unless the window shows more.
  static std::optional<Breakdown> breakdown_in(const Trouble& trouble, std::int64_t step,
                                               const StepSummary& latest) {
    const std::vector<StepSummary>& steps = trouble.window.steps;
    std::size_t first = trouble.window.place_of(step);
    if (first == steps.size()) return std::nullopt;
    while (first > 0 && is_broken(steps[first - 1])) --first;
    Breakdown breakdown{trouble.window, first, latest};
    for (std::size_t place = trouble.window.place_of(latest.step); place < steps.size() && !breakdown.cured;
         ++place) {
      (is_broken(steps[place]) ? breakdown.last : breakdown.cured.emplace()) = steps[place];
    }
    breakdown.cause = cause_of(breakdown);
    return breakdown;
  }

  static void find_breakdown_within(Case& found) {
    for (std::size_t place = found.trouble.onset; place <= found.trouble.last; ++place) {
      if (!is_broken(found.at(place))) continue;
      found.breakdown = breakdown_in(found.trouble, found.at(place).step, found.at(place));
      return;
    }
  }

  // Once a run is broken for good, what its finite values do next explains nothing.
  static void drop_consequences(Case& found, std::int64_t broken_at) {
    std::erase_if(found.trouble.swings,
                  [&](const Swing& swing) { return found.at(swing.first).step > broken_at; });
  }

  // Those that have begun by `horizon`, the worst and then the latest first.
  [[nodiscard]] std::vector<Episode> episodes(std::int64_t horizon) const {
    std::vector<Episode> found;
    for (auto first = alerts_.begin(); first != alerts_.end() && first->step <= horizon;) {
      auto end = first + 1;
      while (end != alerts_.end() && end->step - (end - 1)->step <= kEpisodeGap * source_.stride()) ++end;
      found.push_back({{std::exchange(first, end), end}});
    }
    std::ranges::sort(found, std::greater{}, [](const Episode& episode) {
      return std::pair(episode.worst().severity, episode.alerts.front().step);
    });
    found.resize(std::min(found.size(), kMostEpisodes));
    return found;
  }

  // A glance, at a quarter of the cost of following it. Most episodes are spikes, and over at once.
  [[nodiscard]] bool may_last(const Episode& episode) const {
    const std::int64_t first = episode.alerts.front().step;
    if (episode.alerts.back().step > first) return true;
    return trace(source_.window(first, kStepsBefore / 4, kEndSteps), first, kAlertDelay).lasts();
  }

  // From its first alert, if that trouble leads on to its worst one, and else from that.
  Lead follow(const Episode& episode, std::int64_t horizon) {
    Trouble trouble = trace_at(episode.alerts.front().step, kAlertDelay);
    const std::int64_t worst = episode.worst().step;
    const bool leads_on =
        !trouble.swings.empty() && (trouble.lasts() || trouble.window.steps[trouble.last].step >= worst);
    if (!leads_on && worst > episode.alerts.front().step && worst <= horizon)
      trouble = trace_at(worst, kAlertDelay);
    if (trouble.lasts() && (horizon > trouble.end.step || is_broken(subject_)))
      trouble.confirm(end_window(horizon));
    return {episode, std::move(trouble)};
  }

  // The earliest of the worst troubles that last until `horizon`. For a whole run, else the worst that
  // passed.
  std::optional<Lead> best_lead(std::int64_t horizon, bool is_whole_run) {
    std::optional<Lead> best;
    for (const Episode& episode : episodes(horizon)) {
      const bool has_lasting = best && best->trouble.lasts();
      if (has_lasting && episode.worst().severity < best->episode.worst().severity &&
          episode.alerts.front().step > best->episode.alerts.front().step) {
        continue;
      }
      if ((best || !is_whole_run) && !may_last(episode)) continue;
      Lead lead = follow(episode, horizon);
      const bool is_lasting = lead.trouble.lasts() && lead.trouble.is_notable();
      // A lesser trouble that came earlier is the origin only if it is a divergence too.
      const bool is_origin = !has_lasting || episode.worst().severity == best->episode.worst().severity ||
                             lead.trouble.finding() == Finding::divergence;
      if ((is_lasting && is_origin) || (!best && is_whole_run)) best = std::move(lead);
    }
    return best;
  }

  static bool takes_over(const Lead& lead, const Case& found) {
    if (!found.has_trouble() || !found.trouble.is_notable()) return true;
    const bool is_earlier = lead.trouble.lasts() && lead.trouble.window.steps[lead.trouble.onset].step <
                                                        found.at(found.trouble.onset).step;
    return is_earlier && (lead.trouble.finding() == Finding::divergence ||
                          lead.trouble.finding() == found.trouble.finding());
  }

  void share_out_alerts(Case& found, std::span<const Alert> episode) const {
    std::int64_t from = found.is_whole_run ? subject_.step + 1 : subject_.step;
    std::int64_t to = subject_.step;
    if (found.has_trouble()) {
      from = found.at(found.trouble.onset).step;
      to = found.at(found.trouble.last).step + static_cast<std::int64_t>(kAlertDelay) * source_.stride();
      if (found.trouble.lasts() || (found.breakdown && !found.breakdown->cured))
        to = std::max(to, subject_.step);
    } else if (!episode.empty()) {
      from = episode.front().step;
      to = episode.back().step;
    }
    for (const Alert& alert : alerts_) {
      if (alert.step >= from && alert.step <= to) {
        found.alerts.push_back(alert);
      } else if (alert.step <= subject_.step || found.is_whole_run) {
        found.other_alerts.push_back(alert);
      }
    }
    if (!found.has_trouble() || found.alerts.empty()) return;
    std::vector<Alert>& others = found.other_alerts;
    const auto end = std::ranges::lower_bound(others, from, {}, &Alert::step);
    auto first = end;
    for (; first != others.begin() && from - (first - 1)->step <= kEpisodeGap * source_.stride(); --first) {
      from = (first - 1)->step;
    }
    found.precursors.assign(first, end);
    others.erase(first, end);
  }

  static Finding finding_of(const Case& found) {
    const std::optional<Finding> finite = found.trouble.finding();
    if (const auto& breakdown = found.breakdown) {
      if (breakdown->cause == OverflowCause::every_scale) return Finding::non_finite;
      const bool began_finite = found.has_trouble() && !is_broken(found.at(found.trouble.onset));
      if (!finite || !(began_finite || found.trouble.lasts())) return Finding::overflow;
    }
    if (found.has_trouble() && !finite) return Finding::non_finite;  // in a weight or an activation alone
    if (finite && (found.trouble.is_notable() || found.alerts.empty())) return *finite;
    if (!found.alerts.empty()) return Finding::alert;
    const bool is_known = found.subject.totals.tensor_count > 0 && found.subject.ranks.is_complete();
    return is_known ? Finding::healthy : Finding::unknown;
  }

  const Source& source_;
  const StepSummary& subject_;
  std::vector<Alert> alerts_;  // by step
  std::optional<Window> end_;
};

}  // namespace

const StepSummary* Case::last_healthy() const {
  if (finding == Finding::unknown) return nullptr;
  if (!has_trouble() && finding != Finding::healthy) return nullptr;
  if (!has_trouble() && !is_broken(subject)) return &subject;
  const std::size_t end = has_trouble() ? trouble.onset : trouble.window.place_of(subject.step);
  for (const StepSummary& step : std::views::reverse(std::span(trouble.window.steps).first(end))) {
    if (!is_broken(step)) return &step;
  }
  return nullptr;
}

Case inquire(const Source& source, const StepSummary& subject, bool is_whole_run) {
  return Inquiry(source, subject).run(is_whole_run);
}

}  // namespace monitor::explain
