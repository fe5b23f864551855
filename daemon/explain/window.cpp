#include "daemon/explain/window.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace monitor::explain {
namespace {

using history::Depth;
using history::StoredStep;
using model::StepSummary;

// Few enough that a grid of 8,000 tensors still has a column for each.
constexpr std::size_t kStepsInGrid = 128;

Sample sample_of(std::optional<double> value) {
  return value ? Sample{*value, !std::isfinite(*value), true} : Sample{};
}

void add_totals(Window& window) {
  const std::vector<Sample> blank(window.steps.size());
  window.tracks = {{"loss", Role::loss, blank}, {"gradient norm", Role::norm, blank}};
  std::map<std::string, std::size_t> scalars;
  for (std::size_t place = 0; place < window.steps.size(); ++place) {
    const StepSummary& step = window.steps[place];
    window.tracks[0].samples[place] = sample_of(step.loss);
    window.tracks[1].samples[place] = {grad_norm_of(step).value_or(NAN), step.totals.non_finite_count > 0,
                                       true};
    for (const model::Scalar& scalar : step.scalars) {
      const auto [track, is_new] = scalars.try_emplace(scalar.name, window.tracks.size());
      if (is_new) window.tracks.push_back({scalar.name, Role::scalar, blank});
      window.tracks[track->second].samples[place] = sample_of(scalar.value);
    }
  }
}

Role role_of(const query::TensorName& tensor) {
  if (tensor.kind == name_of(model::TensorKind::gradient)) return Role::gradient;
  return tensor.kind == name_of(model::TensorKind::activation) ? Role::activation : Role::other_tensor;
}

// What each step of a grid's cell shows, by turns. For a wide column, values a quarter of the way in from its
// extremes give a baseline about the centre and the spread that the steps themselves would.
std::array<Sample, 2> samples_of(const query::Grid& grid, std::size_t row, std::size_t column) {
  const std::size_t cell = grid.cell(row, column);
  const float least = grid.min[cell];
  const float greatest = grid.max[cell];
  if (grid.columns[column].steps == 1) {
    const Sample known{greatest, grid.non_finite[cell] != 0, true};
    return {known, known};
  }
  if (!(least > 0)) return {Sample{least}, Sample{greatest}};
  const double quarter = std::sqrt(std::sqrt(static_cast<double>(greatest) / least));
  return {Sample{.value = least * quarter, .span = greatest / least},
          Sample{.value = least * quarter * quarter * quarter, .span = greatest / least}};
}

// Fills the steps before `end`, track by track as they lie in memory.
void add_grid(const query::Grid& grid, std::span<Track> tracks, std::size_t end, Window& window) {
  std::vector<std::pair<std::size_t, std::size_t>> places;  // of each column's steps
  places.reserve(grid.columns.size());
  for (const query::Column& steps : grid.columns) {
    std::size_t after = places.emplace_back(window.place_of(steps.first_step), 0).first;
    while (after < end && window.steps[after].step <= steps.last_step) ++after;
    places.back().second = after;
  }
  std::vector<std::uint8_t> has_any(grid.columns.size());  // or else the detail never reached the daemon
  for (std::size_t row = 0; row < grid.tensors.size(); ++row) {
    for (std::size_t column = 0; column < places.size(); ++column) {
      const auto samples = samples_of(grid, row, column);
      if (samples[0].non_finite || !std::isnan(samples[0].value)) has_any[column] = 1;
      for (auto [place, after] = places[column]; place < after; ++place)
        tracks[row].samples[place] = samples[place % 2];
    }
  }
  for (std::size_t column = 0; column < places.size(); ++column) {
    for (auto [place, after] = places[column]; place < after; ++place) {
      const bool is_single = grid.columns[column].steps == 1;
      window.has_tensors[place] =
          is_single && (has_any[column] != 0 || window.steps[place].totals.tensor_count == 0);
      if (!is_single || window.has_tensors[place]) continue;
      for (Track& track : tracks) track.samples[place].is_known = false;
    }
  }
}

}  // namespace

std::size_t Window::place_of(std::int64_t step) const {
  return std::ranges::lower_bound(steps, step, {}, &StepSummary::step) - steps.begin();
}

Source::Source(const history::Reader& reader, const query::AttemptRow& attempt)
    : reader_(reader), attempt_(attempt) {
  constexpr std::int64_t kLongestStride = std::int64_t{1} << 40;
  const std::int64_t span = attempt.last_step.value_or(0) - attempt.first_step.value_or(0);
  const auto intervals = static_cast<std::int64_t>(std::max<std::uint64_t>(attempt.steps, 2) - 1);
  stride_ = std::clamp<std::int64_t>(span / intervals, 1, kLongestStride);
}

Window Source::window(std::int64_t step, std::int64_t before, std::int64_t after) const {
  // One jump in the numbers makes the stride far too long, and then the nearest steps are the ones to keep.
  const auto most = static_cast<std::size_t>(2 * (before + after + 1));
  std::map<std::int64_t, StepSummary> steps;
  const query::StepRange range{step - before * stride_, step + after * stride_, attempt_.attempt};
  reader_.for_each_step({.range = range, .depth = Depth::totals}, [&](const StoredStep& stored) {
    steps.insert_or_assign(stored.summary.step, stored.summary);
    if (steps.size() > most) {
      const bool drops_first = step - steps.begin()->first > steps.rbegin()->first - step;
      steps.erase(drops_first ? steps.begin() : std::prev(steps.end()));
    }
    return true;
  });
  Window window;
  for (auto& [number, summary] : steps) window.steps.push_back(std::move(summary));
  window.has_tensors.resize(window.steps.size());
  add_totals(window);
  add_tensors(window);
  return window;
}

void Source::add_tensors(Window& window) const {
  const std::size_t first_track = window.tracks.size();
  for (std::size_t first = 0; first < window.steps.size(); first += kStepsInGrid) {
    const std::size_t end = std::min(first + kStepsInGrid, window.steps.size());
    const query::Grid grid =
        reader_.grid({.range = {window.steps[first].step, window.steps[end - 1].step, attempt_.attempt},
                      .buckets = query::kMaxBuckets});
    for (std::size_t row = window.tracks.size() - first_track; row < grid.tensors.size(); ++row) {
      window.tracks.push_back(
          {grid.tensors[row].name, role_of(grid.tensors[row]), std::vector<Sample>(window.steps.size())});
    }
    add_grid(grid, std::span(window.tracks).subspan(first_track), end, window);
  }
}

std::optional<StoredStep> Source::step(std::int64_t number, Depth depth) const {
  std::optional<StoredStep> found;
  reader_.for_each_step({.range = {number, number, attempt_.attempt}, .depth = depth},
                        [&](const StoredStep& stored) {
                          found = stored;
                          return true;
                        });
  return found;
}

std::optional<StepSummary> Source::step_after(std::uint64_t sequence) const {
  std::optional<StepSummary> found;
  reader_.for_each_step({.range = {.attempt = attempt_.attempt}, .after = sequence, .depth = Depth::totals},
                        [&](const StoredStep& stored) {
                          found = stored.summary;
                          return false;
                        });
  return found;
}

}  // namespace monitor::explain
