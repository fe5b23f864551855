#include "daemon/rules/rules.hpp"

#include "daemon/history/bytes.hpp"
#include "daemon/rules/wording.hpp"

namespace monitor::daemon {
namespace {

// By then a run has shown its tensors, also with optimizers that take turns, and its rarer scalars.
constexpr std::uint64_t kStepsToShowTensors = 10;
constexpr std::uint64_t kStepsToShowScalars = 1000;
// A trainer that makes up new names at every step must not fill the daemon's memory.
constexpr std::size_t kMostLeftTensors = 50'000;

// Changes with the layout of the plain data. Raise the first number for a change that keeps every size.
constexpr std::uint64_t kStateVersion =
    std::uint64_t{1} << 48 | sizeof(Past) << 32 | sizeof(Watch::Memory) << 16 | sizeof(Subject);

template <class Plain>
std::string bytes_of(const Plain* values, std::size_t count = 1) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  return count == 0 ? "" : std::string(reinterpret_cast<const char*>(values), count * sizeof(Plain));
}

template <class Plain>
std::vector<Plain> read_plain(history::Decoder& in) {
  const auto bytes = in.next<std::string>();
  std::vector<Plain> values(bytes.size() / sizeof(Plain));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Plain));
  return values;
}

template <class Watches>
auto* find_watch(Watches& watches, const std::string& name) {
  const auto found =
      std::ranges::find_if(watches, [&](const Watch& watch) { return watch.rule.name == name; });
  return found == watches.end() ? nullptr : &*found;
}

}  // namespace

void Judge::set_rules(const std::vector<model::Rule>& rules) {
  std::vector<Watch> watches(rules.begin(), rules.end());
  for (Watch& watch : watches) {
    if (Watch* before = find_watch(watches_, watch.rule.name)) watch.inherit(std::move(*before));
  }
  watches_ = std::move(watches);
}

Judge::Alerts Judge::step(const model::StepRecord& record, const model::StepSummary& step) {
  sequence_ = step.sequence;
  past_.add(step);
  if (step.has_detail && !record.tensors.empty()) {
    if (roster_.tensors().size() > record.tensors.size() + kMostLeftTensors) forget_tensors();
    roster_.place(record.schema);
  }
  const StepFacts facts{past_, &record, &step};
  for (Watch& watch : watches_) watch.observe_step(facts, roster_);
  Alerts alerts = conclude(facts);
  check_matches(alerts, false);
  return alerts;
}

Judge::Alerts Judge::silence(Silence silence) {
  const StepFacts facts{.past = past_, .silence = silence};
  for (Watch& watch : watches_) watch.observe_between_steps(facts);
  return conclude(facts);
}

Judge::Alerts Judge::end(const model::RunEnd& how) {
  const StepFacts facts{.past = past_, .end = &how};
  for (Watch& watch : watches_) watch.observe_between_steps(facts);
  Alerts alerts = conclude(facts);
  check_matches(alerts, true);
  return alerts;
}

Judge::Alerts Judge::conclude(const StepFacts& facts) {
  Alerts alerts;
  for (Watch& watch : watches_) {
    if (watch.recovery && watch.rule.report_recovery && watch.breaches.empty()) {
      alerts.push_back(alert_for_recovery(watch, facts, roster_));
    }
    drop_overruled(watch);
    if (watch.open_episodes(past_.steps)) alerts.push_back(alert_for_breaches(watch, facts, roster_));
  }
  return alerts;
}

void Judge::drop_overruled(Watch& watch) const {
  for (const std::string& name : watch.rule.unless) {
    const Watch* other = watch.breaches.empty() ? nullptr : find_watch(watches_, name);
    if (other == nullptr) continue;
    std::erase_if(watch.breaches, [&](const Breach& breach) {
      return other->is_breached(watch.rule.tensors.empty() ? std::nullopt
                                                           : std::optional(breach.subject->number));
    });
  }
}

void Judge::check_matches(Alerts& alerts, bool is_last_chance) {
  for (Watch& watch : watches_) {
    if (watch.rule.optional || watch.memory.is_checked) continue;
    const std::uint64_t due = watch.rule.tensors.empty() ? kStepsToShowScalars : kStepsToShowTensors;
    if (watch.memory.steps_seen < (is_last_chance ? 1 : due)) continue;
    watch.memory.is_checked = true;
    std::ranges::move(alerts_for_unmatched(watch, past_, roster_), std::back_inserter(alerts));
  }
}

void Judge::forget_tensors() {
  roster_ = {};
  for (Watch& watch : watches_) {
    if (watch.rule.tensors.empty()) continue;
    watch.subjects.clear();
    watch.memory.tensors_seen = watch.memory.open_episodes = 0;
  }
}

std::string Judge::save() const {
  std::string bytes;
  history::Encoder out(bytes);
  out(kStateVersion, sequence_, bytes_of(&past_), std::uint64_t{roster_.tensors().size()});
  for (const Roster::Tensor& tensor : roster_.tensors()) out(tensor.name, tensor.kind);
  for (const Watch& watch : watches_) {
    out(watch.rule.name, watch.rule.metric, watch.rule.tensors, bytes_of(&watch.memory),
        bytes_of(watch.subjects.data(), watch.subjects.size()));
  }
  return bytes;
}

bool Judge::restore(std::string_view bytes) try {
  history::Decoder in(bytes);
  if (in.next<std::uint64_t>() != kStateVersion) return false;
  Judge restored = *this;
  in(restored.sequence_);
  restored.past_ = read_plain<Past>(in).at(0);
  std::vector<Roster::Tensor> tensors;
  for (auto left = in.next<std::uint64_t>(); left > 0; --left) {
    tensors.push_back({in.next<std::string>(), in.next<model::TensorKind>()});
  }
  restored.roster_ = Roster(tensors);
  while (!in.at_end()) {
    Watch* watch = find_watch(restored.watches_, in.next<std::string>());
    const auto metric = in.next<std::string>();
    const auto globs = in.next<std::vector<std::string>>();
    const Watch::Memory memory = read_plain<Watch::Memory>(in).at(0);
    auto subjects = read_plain<Subject>(in);
    // Another release of the daemon may have other built-in rules.
    if (watch == nullptr || watch->rule.metric != metric || watch->rule.tensors != globs) continue;
    const auto is_known = [&](const Subject& each) {
      return each.number < restored.roster_.tensors().size();
    };
    if (globs.empty() ? subjects.size() != 1 : !std::ranges::all_of(subjects, is_known)) return false;
    watch->memory = memory;
    watch->subjects = std::move(subjects);
  }
  *this = std::move(restored);
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace monitor::daemon
