#include "gui/panels/tensors.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <format>
#include <utility>

#include "gui/panels/tensor_now.hpp"

namespace monitor::gui {
namespace {

constexpr float kNameCharacters = 33;  // longer names are shortened before a column is left out
constexpr std::size_t kSparkPoints = 64;
constexpr int kSparklineRank = 1;

struct Heading {
  Column column;  // `model` is the sparkline
  const char* label;
  float characters;
  int rank;  // in a narrow table, the highest give way to the names first
};

constexpr std::array kFigures{
    Heading{Column::shape, "shape", 11, 4},      Heading{Column::model, "", 11, kSparklineRank},
    Heading{Column::l2_norm, "L2 norm", 9, 0},   Heading{Column::abs_max, "abs max", 9, 2},
    Heading{Column::std, "std", 9, 5},           Heading{Column::zeros, "zeros", 7, 3},
    Heading{Column::non_finite, "NaN/inf", 9, 0}};

// What is left of `width` beside the columns up to a rank.
float left_beside(int rank, float width) {
  for (const Heading& heading : kFigures) {
    if (heading.rank <= rank)
      width -= heading.characters * character_width() + 2 * ImGui::GetStyle().CellPadding.x;
  }
  return width;
}

// Returns whether the sparklines are among them.
bool setup_columns(Frame& frame, float width_in_all, float name_characters) {
  const float figures_width = width_in_all - std::min(name_characters, kNameCharacters) * character_width();
  const float unused = left_beside(INT_MAX, width_in_all - name_characters * character_width());
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableSetupColumn("name", ImGuiTableColumnFlags_WidthStretch, 0, static_cast<ImGuiID>(Column::name));
  for (const Heading& heading : kFigures) {
    const bool is_sparkline = heading.column == Column::model;
    const bool fits = heading.rank == 0 || left_beside(heading.rank, figures_width) >= 0;
    const float spare = is_sparkline ? std::clamp(unused, 0.0F, em(10)) : 0;
    const float width = heading.characters * character_width() + spare;
    const std::string trend = frame.layout.metric + " over time";
    ImGui::TableSetupColumn(!is_sparkline               ? heading.label
                            : size_of(trend).x <= width ? trend.c_str()
                                                        : "over time",
                            ImGuiTableColumnFlags_WidthFixed | ImGuiTableColumnFlags_PreferSortDescending |
                                (is_sparkline ? ImGuiTableColumnFlags_NoSort : 0) |
                                (fits ? 0 : ImGuiTableColumnFlags_Disabled),
                            width, static_cast<ImGuiID>(heading.column));
  }
  table_headings();

  const ImGuiTableSortSpecs& sort = *ImGui::TableGetSortSpecs();
  TensorOrder& order = frame.order;
  order.column = sort.SpecsCount > 0 ? static_cast<Column>(sort.Specs->ColumnUserID) : Column::model;
  order.descending = sort.SpecsCount > 0 && sort.Specs->SortDirection == ImGuiSortDirection_Descending;
  return left_beside(kSparklineRank, figures_width) >= 0;
}

void draw_cell(const query::TensorRow& row, Column column, bool is_module) {
  const std::optional<double> figure = figure_of(row, column);
  if (column == Column::shape)
    return name(is_module ? compact(figure.value_or(0)) : shape_text(row.shape), ink.dim);
  if (row.absent) return text(column == Column::l2_norm ? "absent" : brief(figure), ink.warning);
  if (column == Column::non_finite) return text(brief(figure), figure > 0 ? ink.critical : ink.dim);
  if (column == Column::zeros) return text(percent(figure), figure > 0 ? ink.text : ink.dim);
  text(brief(figure));
  if (ImGui::IsItemHovered()) tooltip(exact(figure));
}

// Steps with a NaN or an infinity have a tick along the top.
void draw_sparkline(const Sparkline& line) {
  Box box = Box::remaining();
  box.bottom = box.top + ImGui::GetTextLineHeight();
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  const float width = box.width() / line.heights.size();
  for (std::size_t i = 0; i < line.heights.size(); ++i) {
    const float x = box.left + width * i;
    if (!std::isnan(line.heights[i]))
      canvas.PathLineTo({x + width / 2, std::lerp(box.bottom, box.top, line.heights[i])});
    if (std::isnan(line.heights[i]) || i + 1 == line.heights.size())
      canvas.PathStroke(ink.teal, 0, hairline());
    if (line.non_finite[i])
      canvas.AddRectFilled({x, box.top}, {x + width, box.top + em(0.15F)}, ink.critical);
  }
}

TensorKey key_of(const query::TensorRow& row) { return {row.name, row.kind}; }

void toggle(TensorOrder& order, const std::string& module) {
  if (order.toggled.erase(module) == 0) order.toggled.insert(module);
}

}  // namespace

void TensorTable::arrange_lines(const Frame& frame) {
  frame.order.tree = frame.layout.tree;
  if (arranged_.first == frame.snapshot.tensors_revision && arranged_.second == frame.order) return;
  arranged_ = {frame.snapshot.tensors_revision, frame.order};
  lines_ = arrange(frame.snapshot.tensors.tensors, frame.order);
  std::size_t longest = 0;
  for (const Line& line : lines_)
    longest = std::max(longest, line.label.size() + (frame.order.tree ? 2 * line.depth + 2 : 0));
  name_characters_ = static_cast<float>(longest + 4);
}

// The tensor's line, or else that of the closed module that holds it. -1 when there is neither.
int TensorTable::index_of(const Frame& frame, const std::optional<TensorKey>& key) const {
  const auto& rows = frame.snapshot.tensors.tensors;
  const auto found = std::ranges::find_if(lines_, [&](const Line& line) {
    return key && !line.open &&
           std::ranges::any_of(line.tensors, [&](std::size_t i) { return key->matches(rows[i]); });
  });
  return found == lines_.end() ? -1 : static_cast<int>(found - lines_.begin());
}

void TensorTable::reveal(Frame& frame, const TensorKey& key) {
  for (int i = index_of(frame, key); i >= 0 && !lines_[i].module.empty(); i = index_of(frame, key)) {
    toggle(frame.order, lines_[i].module);
    arrange_lines(frame);
  }
}

void TensorTable::move_selection(Frame& frame) {
  const int direction =
      (ImGui::IsKeyPressed(ImGuiKey_DownArrow) ? 1 : 0) - (ImGui::IsKeyPressed(ImGuiKey_UpArrow) ? 1 : 0);
  if (direction == 0) return;
  arrange_lines(frame);
  int i = index_of(frame, selected_tensor(frame.view, frame.snapshot)) + direction;
  while (i >= 0 && i < std::ssize(lines_) && lines_[i].open) i += direction;
  if (i < 0 || i >= std::ssize(lines_)) return;
  const std::vector<std::size_t>& tensors = lines_[i].tensors;
  frame.view.tensor =
      key_of(frame.snapshot.tensors.tensors[direction > 0 ? tensors.front() : tensors.back()]);
}

void TensorTable::draw_picker(Frame& frame, float width) {
  ImGui::SetNextItemWidth(width);
  if (!ImGui::BeginCombo("##tensor", "Choose a tensor", ImGuiComboFlags_HeightLarge)) return;
  const auto& rows = frame.snapshot.tensors.tensors;
  const std::vector<Line> lines = arrange(rows, {.filter = frame.order.filter});
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(lines.size()));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      ImGui::PushID(i);
      if (ImGui::Selectable("##tensor")) frame.view.tensor = key_of(row_of(lines[i], rows));
      ImGui::PopID();
      ImGui::SameLine(0, 0);
      text(printable(lines[i].label));
    }
  }
  ImGui::EndCombo();
}

void TensorTable::draw_line(Frame& frame, int index, bool selected, const Heat* heat) {
  const auto& rows = frame.snapshot.tensors.tensors;
  const Line& line = lines_[index];
  const query::TensorRow& row = row_of(line, rows);
  const bool is_module = !line.module.empty();
  if (table_row(index, selected)) {
    if (is_module) toggle(frame.order, line.module);
    if (!is_module) frame.view.tensor = key_of(row);
    if (!is_module && ImGui::GetIO().MouseClickedLastCount[ImGuiMouseButton_Left] == 2)
      frame.layout.page = Page::tensor;
  }
  ImGui::SameLine(0, frame.order.tree ? 2 * character_width() * line.depth : 0);
  if (frame.order.tree) {
    text(!is_module ? " " : line.open ? "▼" : "▶", ink.dim);
    ImGui::SameLine(0, character_width());
  }
  name(line.label, non_finite_count(row) > 0 ? ink.critical : ink.text);
  for (const Heading& heading : kFigures) {
    if (!ImGui::TableNextColumn()) continue;
    if (heading.column != Column::model) {
      draw_cell(row, heading.column, is_module);
    } else if (heat != nullptr) {
      const auto [kept, is_new] =
          sparklines_.try_emplace(is_module ? line.module : label_of(row.name, row.kind));
      if (is_new) {
        std::vector<std::size_t> members;
        for (const std::size_t i : line.tensors) {
          const auto found = heat->rows.find(label_of(rows[i].name, rows[i].kind));
          if (found != heat->rows.end()) members.push_back(found->second);
        }
        kept->second = sparkline_of(heat->grid, members, std::get<Span>(sparked_), kSparkPoints);
      }
      draw_sparkline(kept->second);
    }
  }
}

void TensorTable::draw_table(Frame& frame, HeatSource& source) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float row_height = table_row_height();
  constexpr ImGuiTableFlags kFlags = ImGuiTableFlags_Sortable | ImGuiTableFlags_SortTristate |
                                     ImGuiTableFlags_RowBg | ImGuiTableFlags_ScrollY |
                                     ImGuiTableFlags_PadOuterX;
  const int rows_in_sight = std::max(static_cast<int>(room.y / row_height) - 1, 1);
  arrange_lines(frame);
  if (!ImGui::BeginTable("table", kFigures.size() + 1, kFlags, {0, row_height * (rows_in_sight + 1)})) return;
  const bool has_sparklines = setup_columns(frame, room.x, name_characters_);
  arrange_lines(frame);

  const std::optional<TensorKey> key = selected_tensor(frame.view, frame.snapshot);
  const bool is_new = key && (revealed_ != key || ImGui::IsWindowAppearing());
  if (is_new) reveal(frame, *key);
  const int selected = index_of(frame, key);
  if (is_new && selected >= 0) {
    revealed_ = key;
    ImGui::SetScrollY(
        std::clamp(ImGui::GetScrollY(), row_height * (selected + 1 - rows_in_sight), row_height * selected));
  }

  const Heat* heat = has_sparklines ? source.ask(frame) : nullptr;
  // While the user pans, the lines wait for the next answer.
  if (std::get<0>(sparked_) != source.inquiry.serial() ||
      std::get<std::string>(sparked_) != frame.order.filter) {
    sparked_ = {source.inquiry.serial(), frame.span(), frame.order.filter};
    sparklines_.clear();
  }
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(lines_.size()));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) draw_line(frame, i, i == selected, heat);
  }
  if (lines_.empty() && ImGui::TableNextColumn()) text("No name matches.", ink.dim);
  ImGui::EndTable();
}

void TensorTable::draw(Frame& frame, HeatSource& source) {
  ImGui::AlignTextToFramePadding();
  title("Tensors", grouped(frame.snapshot.tensors.tensors.size()));
  ImGui::SameLine(0, em(1));
  const bool was_tree = frame.layout.tree;
  either("list", "tree", frame.layout.tree, "Every tensor, or modules with their totals (R)");
  if (pressed(ImGuiKey_R)) frame.layout.tree = !frame.layout.tree;
  if (was_tree != frame.layout.tree) revealed_.reset();
  ImGui::SameLine();
  const float width = std::min(ImGui::GetContentRegionAvail().x, em(20));
  if (at_line_end(width)) filter_box(frame.order.filter, width);
  if (frame.snapshot.tensors.tensors.empty()) return explain_no_tensors(frame);
  draw_table(frame, source);
}

}  // namespace monitor::gui
