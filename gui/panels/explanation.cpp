
#include "gui/panels/panels.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::gui {
namespace {

constexpr std::size_t kMostDepartures = 12;

void section_title(std::string_view words) {
  ImGui::Dummy({0, em(0.15F)});
  const Strong strong;
  wrapped(printable(words), ink.blue);
}

void draw_alerts(const Frame& frame, std::int64_t step) {
  for (const query::Alert& alert : frame.snapshot.alerts) {
    if (alert.step != step) continue;
    {
      const Strong strong;
      wrapped(formatted("{} {}", labelled(alert.severity), printable(alert.rule)),
              mark_of(alert.severity).color);
    }
    wrapped(printable(alert.message));
    ImGui::Separator();
  }
}

// The story names them too. Here each is a way to its step and tensor.
void draw_departures(Frame& frame, const std::vector<query::Departure>& departures) {
  if (!departures.empty()) section_title("Go to a tensor where it left its baseline");
  for (int i = 0; i < std::ssize(departures) && i < static_cast<int>(kMostDepartures); ++i) {
    const query::Departure& departure = departures[i];
    const TensorKey key{departure.tensor};
    const bool shown = frame.view.step == departure.step && frame.view.tensor == key;
    const Entry entry(i, em(0.6F), shown);
    ImGui::SetCursorPosY(ImGui::GetCursorPosY() - em(0.2F));
    const std::string change = formatted("{} at step {}", query::name_of(departure.change), departure.step);
    name(departure.tensor, ink.text, size_of(change).x + em(1));
    ImGui::SameLine();
    right_aligned(change, ink.dim);
    if (!entry.clicked()) continue;
    select_step(frame.view, frame.snapshot, departure.step);
    frame.view.tensor = key;
  }
}

}  // namespace

void ExplanationPanel::draw(Frame& frame) {
  // Choosing a step, as a click on an alert does, asks for its story. A click within the story keeps that.
  const std::optional<std::int64_t> selected = frame.view.step;
  if (std::exchange(selected_, selected) != selected) step_ = selected;

  ImGui::AlignTextToFramePadding();
  title("Explanation");
  const std::optional<std::int64_t> offered = step_ ? step_ : frame.step();
  const std::string of_step = offered ? formatted("Step {}", *offered) : "A step";
  if (at_line_end(choice_width("The run") + choice_width(of_step) + em(0.2F))) {
    bool shows_step = step_.has_value();
    either("The run", of_step, shows_step, "Whose story is told");
    step_ = shows_step ? offered : std::nullopt;
  }

  const auto* story = frame.ask(story_, step_ ? std::to_string(*step_) : "", "",
                                [step = step_](const query::Client& client, const std::string& run) {
                                  return client.explain(run, step);
                                });
  ImGui::BeginChild("story", {}, 0, ImGuiWindowFlags_AlwaysVerticalScrollbar);
  if (step_) draw_alerts(frame, *step_);
  if (story == nullptr) {
    wrapped(excuse(story_), ink.dim);
  } else {
    {
      const Strong strong;
      wrapped(printable(story->headline));
    }
    for (const query::Section& section : story->sections) {
      section_title(section.title);
      for (const std::string& line : section.lines) wrapped(printable_lines(line));
    }
    draw_departures(frame, story->departures);
    selected_ = frame.view.step;
  }
  ImGui::EndChild();
}

}  // namespace monitor::gui
