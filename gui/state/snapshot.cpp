#include "gui/state/snapshot.hpp"

#include <algorithm>
#include <tuple>

#include "gui/state/tensor_order.hpp"
#include "libmonitor/plot/curves.hpp"

namespace monitor::gui {
namespace {

bool same_progress(const query::RunRow& a, const query::RunRow& b) {
  const auto progress = [](const query::RunRow& run) {
    return std::tie(run.id, run.state, run.steps, run.gap_steps, run.warnings, run.criticals, run.rank_count);
  };
  return progress(a) == progress(b);
}

// Without a choice the tensor stays the same from step to step, so that a live histogram is of one thing.
std::optional<TensorKey> tensor_to_show(const Snapshot& next) {
  if (next.view.tensor) return next.view.tensor;
  const auto& rows = next.tensors.tensors;
  if (next.tensor) {
    TensorKey shown{next.tensor->name, next.tensor->kind};
    if (std::ranges::any_of(rows, [&](const auto& row) { return shown.matches(row); })) return shown;
  }
  const auto worst = std::ranges::max_element(
      rows, {}, [](const auto& row) { return std::pair(non_finite_count(row), row.figures.l2_norm); });
  if (worst == rows.end()) return std::nullopt;
  return TensorKey{worst->name, worst->kind};
}

void read_tensor(const query::Client& client, Snapshot& next) {
  const std::optional<TensorKey> key = tensor_to_show(next);
  next.tensor.reset();
  if (!key || next.tensors.tensors.empty()) return;
  auto rows = client.tensors(next.run->id, {.step = next.tensors.step, .name = key->name}).tensors;
  const auto found = std::ranges::find_if(rows, [&](const auto& row) { return key->matches(row); });
  if (found != rows.end()) next.tensor = std::move(*found);
}

void read_step(const query::Client& client, Snapshot& next) {
  next.tensors = client.tensors(next.run->id, {.step = next.view.step, .histograms = false});
  ++next.tensors_revision;
  next.step.reset();
  if (const auto step = next.tensors.step ? next.tensors.step : next.view.step) {
    auto rows = client.steps(next.run->id, {.range = {*step, *step}});
    if (!rows.empty()) next.step = std::move(rows.back());
  }
}

// `next` starts as what was known of the run under the view `before`.
void read_run(const query::Client& client, const View& before, bool progressed, Snapshot& next) {
  const View& view = next.view;
  if (progressed) {
    std::ranges::move(client.alerts(next.run->id, next.alerts.size()), std::back_inserter(next.alerts));
    std::ranges::move(client.scale(next.run->id, next.decisions.size()), std::back_inserter(next.decisions));
    ++next.revision;
  }
  if (progressed || view.span != before.span || view.buckets != before.buckets) {
    next.series = client.series(next.run->id, range_of(view), view.buckets);
  }
  const bool step_is_settled = view.step && next.step;
  const bool new_step = view.step != before.step || (progressed && !step_is_settled);
  if (new_step) read_step(client, next);
  if (new_step || view.tensor != before.tensor) read_tensor(client, next);
}

std::optional<Snapshot> read(const query::Client& client, const View& view, const Snapshot& known,
                             std::vector<query::RunRow>& runs) {
  std::optional<query::RunRow> run;
  if (!view.run.empty() || !runs.empty()) run = client.run(view.run.empty() ? runs.back().id : view.run);
  if (run && run->problem) throw query::Refused(*run->problem);

  const bool same_run = run && known.run && run->id == known.run->id;
  const bool was_fine = known.connection == Connection::connected && known.problem.empty();
  const bool progressed = same_run ? !same_progress(*run, *known.run) : run || known.run;
  for (query::RunRow& listed : runs) {
    if (run && listed.id == run->id) listed = *run;
  }
  if (was_fine && !progressed && view == known.view && std::ranges::equal(runs, known.runs, same_progress)) {
    return std::nullopt;
  }

  Snapshot next = same_run && was_fine ? known : Snapshot{};
  next.revision = known.revision;
  next.tensors_revision = known.tensors_revision;
  next.view = view;
  next.connection = Connection::connected;
  next.runs = runs;
  next.run = run;
  if (run) read_run(client, known.view, progressed || !was_fine, next);
  return next;
}

std::optional<Snapshot> if_news(Snapshot failed, const View& view, const Snapshot& known) {
  failed.view = view;
  failed.revision = known.revision;
  failed.tensors_revision = known.tensors_revision;
  const bool is_news = failed.connection != known.connection || failed.problem != known.problem ||
                       view != known.view || !std::ranges::equal(failed.runs, known.runs, same_progress);
  return is_news ? std::optional(std::move(failed)) : std::nullopt;
}

}  // namespace

query::StepRange range_of(const View& view) {
  if (!view.span) return {};
  return {to_step(view.span->from - 1), to_step(view.span->to + 1)};
}

const query::RunRow* Snapshot::find_run(const std::string& id_or_name) const {
  if (id_or_name.empty()) return nullptr;
  const auto found = std::find_if(runs.rbegin(), runs.rend(), [&](const query::RunRow& listed) {
    return listed.id == id_or_name || listed.name == id_or_name ||
           std::ranges::contains(listed.attempts, id_or_name, &query::AttemptRow::id);
  });
  return found == runs.rend() ? nullptr : &*found;
}

std::optional<Snapshot> refresh(const query::Client& client, const View& view, const Snapshot& known,
                                bool relist) {
  std::vector<query::RunRow> runs = known.runs;
  try {
    if (relist) runs = client.runs();
    return read(client, view, known, runs);
  } catch (const query::Refused& refusal) {
    // The newest run may have been removed since the list was read.
    if (!relist) return refresh(client, view, known, true);
    return if_news({.connection = Connection::connected, .problem = refusal.what(), .runs = std::move(runs)},
                   view, known);
  } catch (const std::exception& error) {
    return lose_connection(view, known, error.what());
  }
}

std::optional<Snapshot> lose_connection(const View& view, const Snapshot& known, const std::string& reason) {
  Snapshot stale = known;
  stale.connection = Connection::lost;
  stale.problem = reason;
  return if_news(std::move(stale), view, known);
}

}  // namespace monitor::gui
