#include "gui/panels/heat_map.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "gui/panels/lanes.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/baseline.hpp"
#include "libmonitor/model/metrics.hpp"

namespace monitor::gui {
namespace {

constexpr float kRowNameCharacters = 38;
constexpr double kLeastRows = 6;

std::vector<std::string_view> metric_names() {
  std::vector<std::string_view> names;
  for (const model::TensorMetric& metric : model::tensor_metrics()) {
    if (query::has_trend(metric.name)) names.push_back(metric.name);
  }
  return names;
}

ImU32 color_of(const Heat& heat, float level) {
  return heat.measure == Measure::magnitude ? rising_color(level) : diverging_color(level);
}

void draw_legend(const Heat& heat, Box line) {
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  constexpr std::string_view kBad = "NaN or inf";
  const float middle = line.top + em(0.5F);
  const Box bad = line.cut_right(size_of(kBad).x + em(1.1F), em(1.2F));
  canvas.AddRectFilled({bad.left, middle - em(0.4F)}, {bad.left + em(0.8F), middle + em(0.4F)}, ink.critical);
  draw_mark(canvas, {bad.left + em(0.4F), middle}, {"×", ink.window});
  text_at({bad.right, middle}, {1, 0.5F}, kBad, ink.dim);

  const Box bar = line.cut_right(std::min(line.width(), em(17)));
  constexpr int kPieces = 64;
  const auto x = [&](double level) {
    return std::round(std::lerp(bar.left, bar.right, static_cast<float>(level)));
  };
  for (int i = 0; i < kPieces; ++i) {
    canvas.AddRectFilled({x(1.0 * i / kPieces), bar.top}, {x((i + 1.0) / kPieces), bar.top + em(0.4F)},
                         color_of(heat, (i + 0.5F) / kPieces));
  }
  float taken = line.left;
  for (const Tick& tick : heat.legend) {
    const float half = size_of(tick.label).x / 2;
    if (x(tick.position) - half < taken) continue;
    text_at({x(tick.position), bar.top + em(0.4F)}, {0.5F, 0}, tick.label, ink.dim);
    taken = x(tick.position) + half + em(0.4F);
  }
}

void describe(const Heat& heat, const std::string& metric, std::size_t tensor, std::size_t index) {
  if (!ImGui::BeginTooltip()) return;
  const query::Grid& grid = heat.grid;
  const query::Column& column = grid.columns[index];
  const std::size_t cell = grid.cell(tensor, index);
  title(printable(label_of(grid.tensors[tensor].name, grid.tensors[tensor].kind)));
  text(steps_text(column.first_step, column.last_step) + (column.thinned ? ", thinned" : ""), ink.dim);
  if (!std::isnan(grid.max[cell])) field(metric, extent_text(query::Extent{grid.min[cell], grid.max[cell]}));
  if (heat.shades[cell] == kNoValue) text("No value.");
  if (heat.shades[cell] == kNonFinite) text("It held a NaN or an infinity.", ink.critical);
  if (!heat.measured.empty() && !std::isnan(heat.measured[cell])) {
    text(brief(heat.measured[cell]) + " " + heat.unit);
  }
  ImGui::EndTooltip();
}

// Where cells are large enough to hold one.
void draw_crosses(const Heat& heat, std::span<const std::size_t> tensors, const StepPlot& plot) {
  if (plot.box.height() < em(0.5F) * tensors.size()) return;
  for (std::size_t column = 0; column < heat.grid.columns.size(); ++column) {
    const Span steps = span_of(heat.grid.columns[column]);
    if (plot.x(steps.to) - plot.x(steps.from) < character_width() ||
        !plot.across().contains(steps.from + steps.size() / 2))
      continue;
    for (std::size_t row = 0; row < tensors.size(); ++row) {
      if (heat.shades[heat.grid.cell(tensors[row], column)] != kNonFinite) continue;
      draw_mark(plot.canvas,
                {plot.x(steps.from + steps.size() / 2), plot.y(1 - (row + 0.5) / tensors.size())},
                {"×", ink.window});
    }
  }
}

}  // namespace

const Heat* HeatSource::ask(const Frame& frame) {
  // Of a window's width, the map has at least this share.
  const std::uint64_t columns = columns_for(ImGui::GetIO().DisplaySize.x * (1 - frame.layout.sidebar) * 0.6F);
  query::GridQuery wanted{.metric = frame.layout.metric, .range = frame.range(), .buckets = columns};
  const bool relative = frame.layout.relative;
  if (relative && frame.view.span) {
    // A baseline needs a past, also when the plot begins in the middle of the trouble.
    const Span span = *frame.view.span;
    wanted.range.from =
        to_step(span.from - std::max<double>(model::Baseline::kDefaultWindow, span.size() / 8));
  }
  return frame.ask(inquiry, wanted.metric + (relative ? " relative" : ""), frame.framing(columns),
                   [=](const query::Client& client, const std::string& run) {
                     return heat_of(client.grid(run, wanted), relative);
                   });
}

void choose_known_metric(Layout& layout) {
  if (model::find_tensor_metric(layout.metric) == nullptr || !query::has_trend(layout.metric))
    layout.metric = Layout().metric;
}

void draw_metric_box(Layout& layout) {
  const std::vector<std::string_view> names = metric_names();
  const auto chosen = std::ranges::find(names, layout.metric) - names.begin();
  if (pressed(ImGuiKey_M)) {
    layout.metric = names[(chosen + (ImGui::GetIO().KeyShift ? names.size() - 1 : 1)) % names.size()];
  }
  ImGui::SetNextItemWidth(22 * character_width());
  if (!ImGui::BeginCombo("##metric", layout.metric.c_str(), ImGuiComboFlags_HeightLargest))
    return hint("The metric (M)");
  for (const std::string_view name : names) {
    if (ImGui::Selectable(std::string(name).c_str(), name == layout.metric)) layout.metric = name;
  }
  ImGui::EndCombo();
}

std::uint64_t columns_for(float width) {
  return std::clamp<std::uint64_t>(std::bit_floor(static_cast<unsigned>(std::max(width, 1.0F))), 2, 512);
}

void draw_columns(StepPlot& plot, const Image& image, const std::vector<query::Column>& columns) {
  std::optional<Span> thinned;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Span steps = span_of(columns[i]);
    if (steps.to < plot.across().from || steps.from > plot.across().to) continue;
    const float left = std::max(plot.x(steps.from), plot.box.left);
    const float right = std::min(std::max(plot.x(steps.to), left + 1), plot.box.right);
    image.draw_column(plot.canvas, i, {left, plot.box.top, right, plot.box.bottom});
    if (columns[i].thinned) thinned = Span{thinned ? thinned->from : left, right};
    if (!thinned || (columns[i].thinned && i + 1 < columns.size() && steps.to < plot.across().to)) continue;
    const float y = plot.box.bottom - em(0.2F);
    plot.dashed_line(ImVec2(thinned->from, y), ImVec2(thinned->to, y), ink.text);
    plot.note(ImVec2(thinned->from + thinned->size() / 2, y - em(0.1F)), {0.5F, 1}, "thinned", ink.text);
    thinned.reset();
  }
}

void HeatMap::filter(const Heat& heat, std::uint64_t serial, const std::string& words) {
  if (filtered_ == std::pair(serial, words)) return;
  if (filtered_.second != words) window_ = {};
  filtered_ = {serial, words};
  const Filter filter(words);
  tensors_.clear();
  name_characters_ = 0;
  for (std::size_t i = 0; i < heat.grid.tensors.size(); ++i) {
    const query::TensorName& tensor = heat.grid.tensors[i];
    name_characters_ =
        std::max(name_characters_, static_cast<float>(label_of(tensor.name, tensor.kind).size()));
    if (filter.passes(tensor.name, tensor.kind)) tensors_.push_back(i);
  }
}

std::span<const std::size_t> HeatMap::in_sight() const {
  const auto count =
      std::clamp<std::size_t>(std::lround(window_.size() * tensors_.size()), 1, tensors_.size());
  const auto first =
      std::min<std::size_t>(std::lround(window_.from * tensors_.size()), tensors_.size() - count);
  return std::span(tensors_).subspan(first, count);
}

void HeatMap::zoom(const StepPlot& plot) {
  if (!plot.hovered()) return;
  const ImGuiIO& io = ImGui::GetIO();
  const double down = 1 - plot.mouse_y();
  double size = window_.size();
  if (io.KeyCtrl)
    size = std::min(std::max(size * std::pow(0.7, io.MouseWheel), kLeastRows / tensors_.size()), 1.0);
  double from = window_.from + down * (window_.size() - size);
  if (ImGui::IsMouseDragging(ImGuiMouseButton_Left)) from -= size * io.MouseDelta.y / plot.box.size().y;
  from = std::clamp(from, 0.0, 1 - size);
  window_ = ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left) ? Span{} : Span{from, from + size};
}

void HeatMap::paint(const Heat& heat, std::uint64_t serial, Theme theme, float height) {
  const std::tuple wanted{serial, filtered_.second, window_, theme, height};
  if (std::exchange(painted_, wanted) == wanted) return;
  std::array<ImU32, kNonFinite + 1> colors{};
  for (Shade shade = kNoValue + 1; shade < kNonFinite; ++shade)
    colors[shade] = color_of(heat, heat.level_of(shade));
  colors[kNonFinite] = ink.critical;
  // A row is two pixels high at least, so that one tensor among thousands can be seen.
  const std::vector<Shade> shades =
      squeeze(heat, in_sight(), static_cast<std::size_t>(std::max(height / em(0.125F), 1.0F)));
  std::vector<ImU32> cells(shades.size());
  std::ranges::transform(shades, cells.begin(), [&](Shade shade) { return colors[shade]; });
  image_.set(heat.grid.columns.size(), cells);
}

// As many as fit, evenly spread, and always the selected one.
void HeatMap::draw_names(const std::optional<TensorKey>& key, const Heat& heat, Box gutter,
                         const StepPlot& plot) const {
  const std::span<const std::size_t> tensors = in_sight();
  const float row = gutter.height() / tensors.size();
  const auto middle_of = [&](std::size_t i) {
    return std::min(std::max(gutter.top + row * (i + 0.5F), gutter.top + em(0.4F)), gutter.bottom - em(0.4F));
  };
  const auto write = [&](std::size_t i, ImU32 color) {
    const query::TensorName& tensor = heat.grid.tensors[tensors[i]];
    const Plot::Outside outside;
    text_at({gutter.right - em(0.5F), middle_of(i)}, {1, 0.5F},
            fitted(label_of(tensor.name, tensor.kind), gutter.width() - em(0.5F)), color);
    const float y = std::round(gutter.top + row * (i + 0.5F));
    plot.canvas.AddRectFilled({gutter.right - em(0.3F), y}, {gutter.right, y + hairline()}, color);
  };
  const std::size_t selected =
      std::ranges::find_if(tensors,
                           [&](std::size_t i) { return key && key->matches(heat.grid.tensors[i]); }) -
      tensors.begin();
  const auto stride = static_cast<std::size_t>(std::ceil(em(0.9F) / std::max(row, 1e-3F)));
  for (std::size_t i = stride / 2; i < tensors.size(); i += stride) {
    const bool gives_way =
        selected < tensors.size() && std::abs(middle_of(i) - middle_of(selected)) < em(0.89F);
    const bool is_crowded = i >= stride && middle_of(i) - middle_of(i - stride) < em(0.8F);
    if (!gives_way && !is_crowded) write(i, ink.dim);
  }
  if (selected == tensors.size()) return;
  write(selected, ink.text);
  const float top = std::floor(gutter.top + row * selected);
  plot.canvas.AddRect({plot.box.left - 2, top - 1}, {plot.box.right + 2, std::ceil(top + row) + 2},
                      faded(ink.text, 0.6F));
}

// Of the tensors that share the pixels there, the one whose colour is shown.
std::size_t HeatMap::tensor_under_mouse(const Heat& heat, const StepPlot& plot,
                                        std::optional<std::size_t> column) const {
  const std::span<const std::size_t> tensors = in_sight();
  const double row = std::clamp(1 - plot.mouse_y(), 0.0, 0.999999) * tensors.size();
  const double reach = std::floor(em(0.15F) * tensors.size() / plot.box.size().y);
  if (!column) return tensors[static_cast<std::size_t>(row)];
  const auto first = tensors.begin() + static_cast<std::ptrdiff_t>(std::max(row - reach, 0.0));
  const auto last =
      tensors.begin() + std::min(static_cast<std::ptrdiff_t>(row + reach) + 1, std::ssize(tensors));
  return *std::ranges::max_element(first, last, {},
                                   [&](std::size_t i) { return heat.shades[heat.grid.cell(i, *column)]; });
}

std::optional<std::size_t> HeatMap::draw(Frame& frame, const Subject& subject, Box tools, Box box) {
  const Heat* heat = subject.heat;
  if (heat != nullptr) filter(*heat, subject.serial, subject.filter);
  if (heat != nullptr && tools.width() > em(16)) draw_legend(*heat, tools);
  const float characters = std::clamp(name_characters_ + 2, 10.0F, kRowNameCharacters);
  const float gutter = std::round(std::min(characters * character_width(), box.width() / 3));
  draw_health_lane(frame, box, gutter);
  text_at(box.cut_bottom(tick_row_height()).top_left(), {0, -0.2F}, "step", ink.dim);
  const Box names = box.cut_left(gutter);
  StepPlot plot(frame, "heat", box, {}, true);
  const bool is_empty = heat == nullptr || heat->shades.empty();
  if (is_empty || tensors_.empty()) {
    plot.say(heat == nullptr ? subject.excuse
             : is_empty      ? "These steps have no figures."
                             : "No name matches the filter.");
    return std::nullopt;
  }
  zoom(plot);
  paint(*heat, subject.serial, frame.layout.theme, box.height());
  draw_columns(plot, image_, heat->grid.columns);
  draw_crosses(*heat, in_sight(), plot);
  draw_names(subject.selected, *heat, names, plot);
  if (in_sight().size() < tensors_.size()) {
    plot.note(box.top_left(), {0, 0},
              formatted("{} of {} rows", grouped(in_sight().size()), grouped(tensors_.size())), ink.text);
  }
  if (!plot.hovered()) return std::nullopt;
  const std::optional<std::size_t> column = column_at(heat->grid.columns, plot.mouse_x());
  const std::size_t row = tensor_under_mouse(*heat, plot, column);
  if (column && plot.wants_tooltip()) describe(*heat, subject.metric, row, *column);
  return plot.clicked() ? std::optional(row) : std::nullopt;
}

void HeatMap::draw_tensors(Frame& frame, HeatSource& source) {
  Layout& layout = frame.layout;
  Box box = Box::remaining();
  Box tools = box.cut_top(ImGui::GetFrameHeight(), em(0.35F));
  draw_metric_box(layout);
  ImGui::SameLine();
  either("absolute", "against its baseline", layout.relative, "What a tensor's colour stands for (B)");
  if (pressed(ImGuiKey_B)) layout.relative = !layout.relative;
  tools.left = ImGui::GetItemRectMax().x + em(1.5F);

  const Heat* heat = source.ask(frame);
  const Subject subject{heat,          source.inquiry.serial(), excuse(source.inquiry),
                        layout.metric, frame.order.filter,      selected_tensor(frame.view, frame.snapshot)};
  if (const auto row = draw(frame, subject, tools, box)) {
    frame.view.tensor = TensorKey{heat->grid.tensors[*row].name, heat->grid.tensors[*row].kind};
  }
}

}  // namespace monitor::gui
