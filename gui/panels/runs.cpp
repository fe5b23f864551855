
#include "gui/panels/panels.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

float content_height() { return ImGui::GetTextLineHeightWithSpacing() + ImGui::GetTextLineHeight(); }

float entry_height() { return content_height() + 2 * Entry::padding(); }

void draw_alert_count(std::uint64_t count, query::Severity severity) {
  if (count == 0) return;
  ImGui::SameLine();
  text(formatted("{}{}", mark_of(severity).symbol, count), mark_of(severity).color);
}

// Returns whether the mouse is on the word that lays this run over the shown one.
bool draw_run(const query::RunRow& run, bool can_overlay, bool overlaid) {
  const std::string state = state_text(run);
  {
    const Strong strong;
    name(run.name.empty() ? run.id : run.name, overlaid ? ink.other : ink.text, size_of(state).x + em(1));
  }
  ImGui::SameLine();
  right_aligned(state, mark_of(run).color);

  text(grouped(run.steps) + (run.steps == 1 ? " step" : " steps"), ink.dim);
  draw_alert_count(run.warnings, query::Severity::warning);
  draw_alert_count(run.criticals, query::Severity::critical);
  const std::string last = !can_overlay ? local_time(run.started_ns) : overlaid ? "✓ overlay" : "+ overlay";
  if (!at_line_end(size_of(last).x)) return false;
  text(last, !can_overlay ? ink.dim : overlaid ? ink.other : ink.blue);
  return can_overlay && ImGui::IsMouseHoveringRect(ImGui::GetItemRectMin(), ImGui::GetItemRectMax());
}

}  // namespace

float runs_height(const Snapshot& snapshot) {
  return 2 * ImGui::GetStyle().WindowPadding.y + ImGui::GetTextLineHeightWithSpacing() + 2 +
         static_cast<float>(snapshot.runs.size()) * entry_height();
}

void draw_runs(Frame& frame) {
  const Snapshot& snapshot = frame.snapshot;
  View& view = frame.view;
  title("Runs", grouped(snapshot.runs.size()));
  ImGui::BeginChild("list");
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(snapshot.runs.size()), entry_height());
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      const query::RunRow& run = snapshot.runs[snapshot.runs.size() - 1 - i];
      const bool shown = run.id == (snapshot.run ? snapshot.run->id : view.run);
      const bool overlaid = &run == frame.other_run();
      const Entry entry(i, content_height(), shown);
      const bool on_overlay =
          draw_run(run, snapshot.run && !shown && (overlaid || entry.hovered()), overlaid);
      if (entry.clicked() && on_overlay) view.overlay = overlaid ? "" : run.id;
      if (entry.clicked() && !on_overlay) select_run(view, run.id);
    }
  }
  ImGui::EndChild();
}

}  // namespace monitor::gui
