#include <array>

#include "gui/panels/panels.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

constexpr std::size_t kRunNameCharacters = 28;

constexpr auto kKeys = std::to_array<std::pair<const char*, const char*>>({
    {"1 to 7", "Go to a view"},
    {"Space", "Pause, or resume and show the whole run"},
    {"← →", "Previous or next step; with Shift, a twentieth of the plot"},
    {"Home, End", "First or last step"},
    {"G", "Go to a step by its number"},
    {"+ -", "Zoom about the selected step"},
    {"P, N", "Previous or next alert"},
    {"↑ ↓", "Previous or next tensor"},
    {"/", "Filter the tensors; Esc clears it"},
    {"R", "The tensors as a list or a tree"},
    {"[ ]", "Try half or twice the loss scale"},
    {"C", "The trainer's next scalar"},
    {"K", "Keep this tensor beside the next ones"},
    {"M, B", "The heat map's next metric; against the baseline or not"},
    {"L", "Logarithmic or linear histograms"},
    {"Page Up, Page Down", "Newer or older run"},
    {"O", "Overlay the run before this one, or stop"},
    {"T", "Light or dark"},
    {"S", "Save a PNG in the working directory"},
    {"Click, drag, wheel", "Select a step, pan, zoom; a double click shows the whole run"},
    {"Ctrl and wheel", "Zoom into the heat map's tensors"},
    {"?", "Show or hide these keys"},
});

// Goes on along the line, unless that would reach `limit`.
void add(std::string_view words, ImU32 color, float limit) {
  if (ImGui::GetItemRectMax().x + em(1) + size_of(words).x > limit) return;
  ImGui::SameLine(0, em(1));
  text(words, color);
}

void draw_run(const Frame& frame, float limit) {
  const query::RunRow& run = *frame.snapshot.run;
  {
    const Strong strong;
    add(elided(printable(run.name), kRunNameCharacters), ink.text, limit);
  }
  add(state_text(run), mark_of(run).color, limit);
  if (run.rank_count < run.world_size) {
    add(formatted("only {} of {} ranks", run.rank_count, run.world_size), ink.warning, limit);
  } else if (run.world_size > 1) {
    add(counted(run.world_size, "rank"), ink.dim, limit);
  }
  if (run.gap_steps > 0) add(grouped(run.gap_steps) + " lost", ink.warning, limit);
  if (const query::RunRow* other = frame.other_run()) {
    add("against " + elided(printable(other->name), kRunNameCharacters), ink.other, limit);
  } else if (!frame.view.overlay.empty()) {
    add("no run " + elided(printable(frame.view.overlay), kRunNameCharacters), ink.warning, limit);
  }
  add(grouped(run.steps) + (run.steps == 1 ? " step" : " steps"), ink.dim, limit);
}

void draw_follow_button(const Snapshot& snapshot, View& view, float width) {
  const ImVec2 size{width, 0};
  if (!snapshot.run || (view.following() && !snapshot.live())) return ImGui::Dummy(size);
  if (view.following()) {
    if (ImGui::Button("Pause", size)) pause(view, snapshot);
    return;
  }
  if (!snapshot.live()) {
    if (ImGui::Button("Reset the view", size)) resume(view);
    return;
  }
  ImGui::PushStyleColor(ImGuiCol_Text, ink.window);
  ImGui::PushStyleColor(ImGuiCol_Button, ink.warning);
  ImGui::PushStyleColor(ImGuiCol_ButtonHovered, faded(ink.warning, 0.8F));
  const Strong strong;
  if (ImGui::Button("Paused: ▶ resume", size)) resume(view);
  ImGui::PopStyleColor(3);
}

std::pair<std::string, ImU32> connection_of(const Frame& frame) {
  const std::string host = elided(printable(frame.source.label()), 20);
  const std::string there = host.empty() ? "" : " to " + host;
  switch (frame.snapshot.connection) {
    case Connection::connecting:
      return {"○ connecting" + there, ink.dim};
    case Connection::connected:
      if (frame.snapshot.is_overdue) return {"▲ no answer yet", ink.warning};
      if (frame.snapshot.absent.empty()) return {"● connected" + there, ink.good};
      return {formatted("▲ {} of {} away", frame.snapshot.absent.size(), host), ink.warning};
    default:
      return {"◆ not connected" + there, ink.critical};
  }
}

// Returns whether they stay.
bool draw_keys() {
  const ImVec2 screen = ImGui::GetIO().DisplaySize;
  ImGui::SetNextWindowPos({screen.x / 2, screen.y / 2}, ImGuiCond_Always, {0.5F, 0.5F});
  ImGui::SetNextWindowFocus();
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, 1);
  ImGui::Begin("keys", nullptr, ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_AlwaysAutoResize);
  title("Mouse and keys");
  for (const auto& [key, effect] : kKeys) {
    text(key, ink.blue);
    ImGui::SameLine(22 * character_width());
    text(effect);
  }
  ImGui::End();
  ImGui::PopStyleVar();
  return !pressed(ImGuiKey_Escape) && !ImGui::IsMouseClicked(ImGuiMouseButton_Left);
}

}  // namespace

void Header::draw_buttons(Frame& frame) {
  Theme& theme = frame.layout.theme;
  ImGui::SameLine();
  if (choice("Theme", false, "Light or dark (T)") || pressed(ImGuiKey_T)) {
    theme = theme == Theme::dark ? Theme::light : Theme::dark;
  }
  ImGui::SameLine();
  if (choice("PNG", false) || pressed(ImGuiKey_S)) {
    wants_picture = true;
    notice.clear();
  }
  ImGui::SameLine();
  const bool asked = choice("Keys", shows_keys_) || typed('?');
  shows_keys_ = asked ? !shows_keys_ : shows_keys_ && draw_keys();
}

void Header::draw(Frame& frame) {
  const Snapshot& snapshot = frame.snapshot;
  const auto [connection, color] = connection_of(frame);
  const float follow_width = 19 * character_width();
  const float spacing = ImGui::GetStyle().ItemSpacing.x;
  const float buttons = choice_width("Theme") + choice_width("PNG") + choice_width("Keys") + 4 * spacing;
  const float limit = Box::remaining().right - follow_width - buttons - size_of(connection).x;

  ImGui::AlignTextToFramePadding();
  {
    const Strong strong;
    text("libmonitor", ink.blue);
  }
  if (snapshot.run) draw_run(frame, limit - em(1));
  ImGui::SameLine(std::max(limit, ImGui::GetItemRectMax().x + spacing));
  draw_follow_button(snapshot, frame.view, follow_width);
  draw_buttons(frame);
  ImGui::SameLine();
  text(connection, color);

  if (snapshot.run && snapshot.connection == Connection::lost) {
    wrapped("Showing what was last known, and retrying: " + printable_lines(snapshot.problem), ink.critical);
  }
  if (snapshot.connection == Connection::connected && !snapshot.absent.empty()) {
    wrapped("Retrying: " + printable_lines(snapshot.absent.front()), ink.warning);
  }
  if (ImGui::IsMouseReleased(ImGuiMouseButton_Left) || pressed(ImGuiKey_Escape)) notice.clear();
  if (!notice.empty()) wrapped(printable(notice), ink.blue);
}

}  // namespace monitor::gui
