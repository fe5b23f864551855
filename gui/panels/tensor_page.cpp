#include "gui/panels/tensor_page.hpp"

#include <algorithm>
#include <cmath>

#include "gui/panels/lanes.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

constexpr float kGutterCharacters = 9;

// Writes a plot's caption and returns the plot's box.
Box captioned(Box box, std::string_view caption) {
  text_at(box.cut_top(em(1.1F)).top_left(), {0, 0}, fitted(caption, box.width()), ink.dim);
  box.cut_left(kGutterCharacters * character_width());
  return box;
}

std::span<const float> quantiles_of(const query::Distribution& known, std::size_t column) {
  return std::span(known.quantiles).subspan(column * known.fractions.size(), known.fractions.size());
}

Axis axis_of(const query::Distribution* known) {
  std::vector<double> values;
  for (std::size_t i = 0; known != nullptr && i < known->columns.size(); ++i) {
    values.push_back(known->abs_max[i]);
    for (const float quantile : quantiles_of(*known, i)) values.push_back(quantile);
  }
  std::erase_if(values, [](double value) { return !(value > 0) || std::isinf(value); });
  return axis_for(values, Scale::decades);
}

// Each column is as bright as it can be, so that a distribution's shape shows however wide it is.
std::vector<ImU32> paint(const query::Distribution& known, const Axis& axis, std::size_t rows) {
  const std::size_t columns = known.columns.size();
  const std::size_t bins = known.edges.empty() ? 0 : known.edges.size() - 1;
  std::vector<double> row_of;
  row_of.reserve(known.edges.size());
  for (const double edge : known.edges) {
    row_of.push_back(
        std::clamp((axis.limits.to - axis.position(edge)) / axis.limits.size() * rows, 0.0, 1.0 * rows));
  }
  std::array<ImU32, 256> colors{};
  for (std::size_t i = 1; i < colors.size(); ++i) colors[i] = rising_color(i / 255.0F);
  std::vector<ImU32> cells(rows * columns);
  std::vector<std::uint8_t> levels(rows);
  for (std::size_t column = 0; column < columns && bins > 0; ++column) {
    const auto shares = std::span(known.shares).subspan(column * bins, bins);
    const float most = std::ranges::max(shares);
    std::ranges::fill(levels, 0);
    for (std::size_t bin = 0; bin < bins; ++bin) {
      if (!(shares[bin] > 0)) continue;
      const auto level = static_cast<std::uint8_t>(1 + 254 * std::sqrt(shares[bin] / most));
      for (auto row = static_cast<std::size_t>(row_of[bin + 1]); row < std::ceil(row_of[bin]); ++row) {
        levels[row] = std::max(levels[row], level);
      }
    }
    for (std::size_t row = 0; row < rows; ++row) cells[row * columns + column] = colors[levels[row]];
  }
  return cells;
}

void describe(const query::Distribution& known, double place) {
  const std::optional<std::size_t> index = column_at(known.columns, place);
  if (!index || !ImGui::BeginTooltip()) return;
  const query::Column& column = known.columns[*index];
  title(steps_text(column.first_step, column.last_step), column.thinned ? "thinned" : "");
  field("largest", exact(known.abs_max[*index]));
  for (std::size_t i = known.fractions.size(); i-- > 0;) {
    field(formatted("{:<7}", brief(100 * known.fractions[i]) + "%"), brief(quantiles_of(known, *index)[i]));
  }
  field("zeros  ", percent(known.zero_share[*index]));
  ImGui::EndTooltip();
}

void draw_bands(Frame& frame, const query::Distribution* known, const Axis& axis, Box box) {
  StepPlot plot(frame, "bands", box, axis.limits, false);
  if (known == nullptr || known->columns.empty()) return;
  plot.value_axis(axis);
  plot.alert_lines();
  Points median;
  Points largest;
  for (std::size_t i = 0; i < known->columns.size(); ++i) {
    const Span steps = span_of(known->columns[i]);
    const std::span<const float> quantiles = quantiles_of(*known, i);
    if (i > 0 && plot.x(steps.from) - plot.x(span_of(known->columns[i - 1]).to) > em(0.5F)) {
      for (Points* line : {&median, &largest}) append(*line, steps.from, NAN);
    }
    append(median, steps.from + steps.size() / 2, axis.position(quantiles[quantiles.size() / 2]));
    append(largest, steps.from + steps.size() / 2, axis.position(known->abs_max[i]));
    for (std::size_t band = 0; band < quantiles.size() / 2 && !std::isnan(quantiles.front()); ++band) {
      plot.canvas.AddRectFilled({plot.x(steps.from), plot.y(axis.position(quantiles.rbegin()[band]))},
                                {plot.x(steps.to), plot.y(axis.position(quantiles[band]))},
                                faded(ink.blue, 0.22F));
    }
  }
  plot.line(median.steps, median.positions, ink.blue);
  plot.line(largest.steps, largest.positions, ink.teal);
  if (plot.wants_tooltip()) describe(*known, plot.mouse_x());
}

}  // namespace

void TensorColumn::draw_density(Frame& frame, const query::Distribution* known, const Axis& axis, Box box) {
  StepPlot plot(frame, "density", box, axis.limits, false);
  if (known == nullptr) return plot.say(excuse(distribution_));
  if (known->columns.empty()) return plot.say("No finite element in these steps.");
  const std::tuple wanted{distribution_.serial(), axis.limits, box.size().y};
  if (std::exchange(painted_, wanted) != wanted) {
    density_.set(known->columns.size(), paint(*known, axis, static_cast<std::size_t>(box.size().y)));
  }
  plot.value_axis(axis);
  draw_columns(plot, density_, known->columns);
  if (plot.wants_tooltip()) describe(*known, plot.mouse_x());
}

void TensorColumn::draw_metric(Frame& frame, const TensorKey& key, Box box) {
  const std::uint64_t columns = columns_for(box.width());
  const query::GridQuery wanted{
      .metric = frame.layout.metric, .range = frame.range(), .buckets = columns, .name = key.name};
  const auto read = [wanted, key](const query::Client& client, const std::string& run) {
    const query::Grid grid = client.grid(run, wanted);
    const auto found =
        std::ranges::find_if(grid.tensors, [&](const auto& tensor) { return key.matches(tensor); });
    return found == grid.tensors.end() ? query::Series{} : series_of(grid, found - grid.tensors.begin());
  };
  const std::string subject = wanted.metric + " " + label_of(key.name, key.kind);
  const query::Series* series = frame.ask(metric_, subject, frame.framing(columns), read);
  const query::RunRow* run = frame.other_run();
  const query::Series* other =
      run != nullptr ? frame.ask_about(*run, other_metric_, subject, frame.framing(columns), read) : nullptr;
  if (series == nullptr) return StepPlot(frame, "figure", box, {}, true).say(excuse(metric_));

  draw_figure(frame, box, {wanted.metric, &key}, *series, other, ink.teal);
}

void TensorColumn::draw(Frame& frame, const TensorKey& key) {
  Box box = Box::remaining();
  TensorNow::draw_title(frame, key, box, true);
  now_.draw(frame, key, box.cut_top(box.height() * 0.42F, em(0.3F)));

  const std::uint64_t columns = columns_for(box.width() - kGutterCharacters * character_width());
  query::DistributionQuery wanted{.name = key.name, .range = frame.range(), .buckets = columns};
  const auto& rows = frame.snapshot.tensors.tensors;
  const auto row = std::ranges::find_if(rows, [&](const auto& listed) { return key.matches(listed); });
  if (row != rows.end() || !key.kind.empty()) wanted.kind = row != rows.end() ? row->kind : key.kind;
  const auto* known = frame.ask(distribution_, label_of(wanted.name, wanted.kind), frame.framing(columns),
                                [wanted](const query::Client& client, const std::string& run) {
                                  return client.distribution(run, wanted);
                                });
  if (axis_serial_ != distribution_.serial()) axis_ = axis_of(known);
  axis_serial_ = distribution_.serial();
  text_at(box.cut_bottom(tick_row_height()).top_left(), {0, -0.2F}, "step", ink.dim);
  const float height = box.height() / 3;
  const bool is_wide = box.width() > 76 * character_width();
  draw_density(frame, known, axis_,
               captioned(box.cut_top(height, em(0.1F)),
                         is_wide ? "histogram of the magnitude over time: the brighter, the more elements"
                                 : "histogram over time"));
  draw_bands(frame, known, axis_,
             captioned(box.cut_top(height, em(0.1F)),
                       is_wide ? "quantiles of the magnitude: largest, median, 25-75%, 10-90% and 1-99%"
                               : "largest and quantiles"));
  draw_metric(frame, key, captioned(box, frame.layout.metric));
}

void TensorPage::draw(Frame& frame, TensorTable& table, Box box) {
  {
    const Card card("tools", box.cut_top(tool_card_height(), card_gap()));
    const float width = std::min(em(13), box.width() / 5);
    filter_box(frame.order.filter, width);
    ImGui::SameLine();
    table.draw_picker(frame, width + em(2));
    if (at_line_end(choice_width("magnitude") + choice_width("signed value") + 24 * character_width())) {
      either("magnitude", "signed value", frame.layout.linear,
             "The histogram's axis: logarithmic or linear (L)");
      ImGui::SameLine();
      draw_metric_box(frame.layout);
    }
  }
  std::vector<TensorKey> keys = frame.view.pinned;
  const std::optional<TensorKey> selected = selected_tensor(frame.view, frame.snapshot);
  if (selected && std::ranges::none_of(keys, [&](const TensorKey& key) { return key.matches(*selected); })) {
    keys.push_back(*selected);
  }
  if (keys.empty()) {
    const Card card("none", box);
    return explain_no_tensors(frame);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto left = static_cast<float>(keys.size() - i);
    const Card card(("column " + std::to_string(i)).c_str(),
                    box.cut_left((box.width() - card_gap() * (left - 1)) / left, card_gap()));
    columns_.at(i).draw(frame, keys[i]);
  }
}

}  // namespace monitor::gui
