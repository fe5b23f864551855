#include <imgui.h>
#include <imgui_stdlib.h>

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "gui/panels/panels.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/text.hpp"
#include "gui/widgets/labels.hpp"

namespace monitor::gui {
namespace {

constexpr std::size_t kNameCharacters = 34;  // longer names are shortened before a column is left out

struct Heading {
  Column column;
  const char* label;
  float characters;
  int rank;  // in a narrow table, the highest give way to the names first
};

constexpr std::array kFigures{
    Heading{Column::shape, "shape", 10, 3},    Heading{Column::l2_norm, "L2 norm", 9, 0},
    Heading{Column::abs_max, "abs max", 9, 1}, Heading{Column::std, "std", 9, 4},
    Heading{Column::zeros, "zeros", 7, 2},     Heading{Column::non_finite, "NaN/inf", 9, 0}};

bool fits(const Heading& heading, float width) {
  for (const Heading& other : kFigures) {
    if (other.rank > heading.rank) continue;
    width -= other.characters * character_width() + 2 * ImGui::GetStyle().CellPadding.x;
  }
  return heading.rank == 0 || width >= 0;
}

float names_width(const std::vector<query::TensorRow>& rows) {
  std::size_t longest = 0;
  for (const query::TensorRow& row : rows) longest = std::max(longest, row.name.size());
  return static_cast<float>(std::min(longest, kNameCharacters) + 3) * character_width();
}

void setup_columns(float figures_width, TensorOrder& order) {
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableSetupColumn("name", ImGuiTableColumnFlags_WidthStretch, 0, static_cast<ImGuiID>(Column::name));
  for (const Heading& heading : kFigures) {
    ImGui::TableSetupColumn(heading.label,
                            ImGuiTableColumnFlags_WidthFixed | ImGuiTableColumnFlags_PreferSortDescending |
                                (fits(heading, figures_width) ? 0 : ImGuiTableColumnFlags_Disabled),
                            heading.characters * character_width(), static_cast<ImGuiID>(heading.column));
  }
  ImGui::PushStyleColor(ImGuiCol_Text, color::kDim);
  ImGui::TableHeadersRow();
  ImGui::PopStyleColor();

  const ImGuiTableSortSpecs& sort = *ImGui::TableGetSortSpecs();
  order.column = sort.SpecsCount > 0 ? static_cast<Column>(sort.Specs->ColumnUserID) : Column::model;
  order.descending = sort.SpecsCount > 0 && sort.Specs->SortDirection == ImGuiSortDirection_Descending;
}

void draw_cell(const query::TensorRow& row, Column column) {
  const std::optional<double> figure = figure_of(row, column);
  if (column == Column::shape) return name(shape_text(row.shape), color::kDim);
  if (row.absent) return text(column == Column::l2_norm ? "absent" : brief(figure), color::kWarning);
  if (column == Column::non_finite) return text(brief(figure), figure > 0 ? color::kCritical : color::kDim);
  if (column == Column::zeros) return text(percent(figure), figure > 0 ? color::kText : color::kDim);
  text(brief(figure));
  if (ImGui::IsItemHovered()) tooltip(exact(figure));
}

// Returns whether it was clicked.
bool draw_row(const query::TensorRow& row, int id, bool selected) {
  ImGui::TableNextRow();
  ImGui::TableNextColumn();
  ImGui::PushID(id);
  const bool clicked = ImGui::Selectable(
      "##row", selected, ImGuiSelectableFlags_SpanAllColumns | ImGuiSelectableFlags_AllowOverlap);
  ImGui::PopID();
  ImGui::SameLine(0, 0);
  name(row.kind == "gradient" ? row.name : std::format("{} ({})", row.name, row.kind),
       non_finite_count(row) > 0 ? color::kCritical : color::kText);
  for (const Heading& heading : kFigures) {
    if (ImGui::TableNextColumn()) draw_cell(row, heading.column);
  }
  return clicked;
}

void explain_no_tensors(const Snapshot& snapshot, View& view) {
  const query::StepTensors& step = snapshot.tensors;
  if (!step.step) return placeholder(view.step ? "This step was not recorded." : "No step has arrived yet.");
  if (step.detail == query::Detail::whole) return placeholder("This step has no tensors.");
  if (const auto nearest = step.nearest_whole_step;
      nearest && ImGui::Button(std::format("Go to step {}, the nearest with tensors", *nearest).c_str())) {
    select_step(view, snapshot, *nearest);
  }
  placeholder(step.detail == query::Detail::thinned
                  ? "The history keeps only this step's totals: its tensors were thinned out."
                  : "Only this step's totals reached the daemon, which was behind or away.");
}

}  // namespace

void TensorsPanel::draw(const Snapshot& snapshot, View& view) {
  ImGui::AlignTextToFramePadding();
  title("Tensors", grouped(snapshot.tensors.tensors.size()));
  ImGui::SameLine(ImGui::GetWindowWidth() / 2);
  ImGui::SetNextItemWidth(-FLT_MIN);
  if (!ImGui::GetIO().WantTextInput && ImGui::IsKeyPressed(ImGuiKey_Slash)) ImGui::SetKeyboardFocusHere();
  ImGui::InputTextWithHint("##filter", "/ to filter", &order_.filter, ImGuiInputTextFlags_EscapeClearsAll);
  if (snapshot.tensors.tensors.empty()) return explain_no_tensors(snapshot, view);
  draw_table(snapshot, view);
}

void TensorsPanel::draw_table(const Snapshot& snapshot, View& view) {
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float row_height = ImGui::GetTextLineHeight() + 2 * ImGui::GetStyle().CellPadding.y;
  constexpr ImGuiTableFlags kFlags = ImGuiTableFlags_Sortable | ImGuiTableFlags_SortTristate |
                                     ImGuiTableFlags_RowBg | ImGuiTableFlags_ScrollY |
                                     ImGuiTableFlags_PadOuterX;
  const int rows_in_sight = std::max(static_cast<int>(room.y / row_height) - 1, 1);
  if (!ImGui::BeginTable("table", kFigures.size() + 1, kFlags, {0, row_height * (rows_in_sight + 1)})) return;
  setup_columns(room.x - names_width(snapshot.tensors.tensors), order_);

  const auto rows = arrange(snapshot.tensors.tensors, order_);
  const auto select = [&](int i) { view.tensor = TensorKey{rows[i]->name, rows[i]->kind}; };
  std::optional<TensorKey> key = view.tensor;
  if (!key && snapshot.tensor) key = TensorKey{snapshot.tensor->name, snapshot.tensor->kind};
  const auto found = std::ranges::find_if(rows, [&](const auto* row) { return key && key->matches(*row); });
  const int selected = found == rows.end() ? -1 : static_cast<int>(found - rows.begin());
  if (ImGui::IsKeyPressed(ImGuiKey_DownArrow) && selected + 1 < std::ssize(rows)) select(selected + 1);
  if (ImGui::IsKeyPressed(ImGuiKey_UpArrow) && selected > 0) select(selected - 1);
  if (selected >= 0 && std::exchange(scrolled_to_, key) != key) {
    ImGui::SetScrollY(
        std::clamp(ImGui::GetScrollY(), row_height * (selected + 1 - rows_in_sight), row_height * selected));
  }

  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(rows.size()));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      if (draw_row(*rows[i], i, i == selected)) select(i);
    }
  }
  if (rows.empty() && ImGui::TableNextColumn()) text("No name matches.", color::kDim);
  ImGui::EndTable();
}

}  // namespace monitor::gui
