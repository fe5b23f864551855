
#include "gui/panels/limits.hpp"
#include "gui/panels/panels.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"

namespace monitor::gui {
namespace {

constexpr float kLabelCharacters = 12;

void heading(std::string_view words, std::string_view note = "") {
  ImGui::Dummy({0, em(0.3F)});
  title(words, note);
  ImGui::Separator();
}

void fact(std::string_view label, std::string_view value, ImU32 color = ink.text) {
  text(label, ink.dim);
  ImGui::SameLine(kLabelCharacters * character_width());
  wrapped(printable_lines(value), color);
}

const char* story_of(const query::RunRow& run) {
  if (run.state == query::RunState::stalled) return "The trainer is alive, but its next step is overdue.";
  if (!run.ending)
    return run.state == query::RunState::running ? "It is running." : "Its end was not recorded.";
  switch (*run.ending) {
    case query::Ending::finished:
      return "The trainer closed the run.";
    case query::Ending::interrupted:
      return "The trainer was interrupted.";
    case query::Ending::exception:
      return "The trainer ended with an exception.";
    default:
      return "The trainer went without closing the run: it was killed, or it crashed, or its machine did.";
  }
}

void draw_attempts(Frame& frame) {
  const auto& attempts = frame.snapshot.run->attempts;
  heading("Attempts", grouped(attempts.size()));
  for (int i = 0; i < std::ssize(attempts); ++i) {
    const query::AttemptRow& attempt = attempts[i];
    const query::RunRow as_run{.state = attempt.state, .ending = attempt.ending};
    const Entry entry(i, ImGui::GetTextLineHeight(), false);
    const float left = ImGui::GetCursorPosX();
    text(formatted("attempt {}", attempt.attempt));
    ImGui::SameLine(0, 0);
    ImGui::SetCursorPosX(left + kLabelCharacters * character_width());
    text(formatted("{:15}", state_text(as_run)), mark_of(as_run).color);
    ImGui::SameLine();
    const std::string steps =
        attempt.first_step ? steps_text(*attempt.first_step, *attempt.last_step) : "No steps";
    name(formatted("{}, from {} for {} on {}", steps, local_time(attempt.started_ns),
                   duration_text(attempt.updated_ns - attempt.started_ns), attempt.host));
    if (entry.clicked() && attempt.first_step) select_step(frame.view, frame.snapshot, *attempt.first_step);
  }
}

void draw_step(const query::StepRow& step) {
  heading(formatted("Step {}", step.step), local_time(step.time_ns));
  fact("loss", exact(step.loss) + (step.loss_inferred ? ", inferred from the calls of backward()" : ""));
  const auto in_words = [](const query::Scalar& scalar) {
    return printable(scalar.name) + " " + brief(scalar.value);
  };
  if (!step.scalars.empty()) fact("scalars", separated(std::views::transform(step.scalars, in_words)));
  fact("scanned", (step.placement == "daemon" ? "by the daemon: " : "in process: ") + step.placement_reason);
}

void draw_rules(const std::vector<query::Rule>& rules) {
  heading("Rules in force", grouped(rules.size()));
  for (const query::Rule& rule : rules) {
    const Mark mark = mark_of(rule.severity);
    text(formatted("{} {:26}", mark.symbol, elided(printable(rule.name), 26)), mark.color);
    ImGui::SameLine();
    wrapped(printable(condition_of(rule)));
    if (!rule.advice.empty()) hint(printable(rule.advice));
  }
}

}  // namespace

void draw_run_facts(Frame& frame) {
  const query::RunRow& run = *frame.snapshot.run;
  {
    const Strong strong(1.25F);
    text(state_text(run), mark_of(run).color);
  }
  wrapped(story_of(run));
  if (run.error) wrapped(printable_lines(*run.error), ink.critical);

  heading("Run", run.id);
  fact("name", run.name);
  fact("command", run.command);
  fact("process", formatted("{} on {}, rank {}", run.pid, run.host, run.rank));
  if (run.slurm_job) fact("Slurm job", *run.slurm_job);
  fact("time", formatted("{} to {}, {}", local_time(run.started_ns),
                         local_time(std::max(run.updated_ns, run.started_ns)),
                         duration_text(run.updated_ns - run.started_ns)));
  fact("steps", formatted("{} recorded, {} lost", grouped(run.steps), grouped(run.gap_steps)),
       run.gap_steps > 0 ? ink.warning : ink.text);
  draw_attempts(frame);
  if (frame.snapshot.step) draw_step(*frame.snapshot.step);
  if (frame.rules != nullptr) draw_rules(*frame.rules);
}

}  // namespace monitor::gui
