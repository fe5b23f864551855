// What the panels of one frame share. Each fills a box or the current card from the snapshot, and turns what
// the user does into changes of the view.
#pragma once

#include <optional>
#include <string>

#include "gui/state/errands.hpp"
#include "gui/state/layout.hpp"
#include "gui/state/navigate.hpp"
#include "gui/state/source.hpp"
#include "gui/state/tensor_order.hpp"
#include "gui/widgets/containers.hpp"
#include "gui/widgets/controls.hpp"
#include "gui/widgets/labels.hpp"
#include "gui/widgets/marks.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::gui {

struct Frame {
  const Snapshot& snapshot;
  View& view;
  Layout& layout;
  TensorOrder& order;
  const Source& source;
  Errands& errands;

  std::optional<double> cursor;   // the step under the mouse in the last frame, for a line through all plots
  std::optional<double> hovered;  // and in this one
  const query::Series* overlay = nullptr;  // of the other run
  const query::StepRow* overlay_step = nullptr;
  const std::vector<query::Rule>* rules = nullptr;

  [[nodiscard]] Span span() const { return visible_span(view, snapshot); }
  [[nodiscard]] std::optional<std::int64_t> step() const { return selected_step(view, snapshot); }
  [[nodiscard]] const query::RunRow* other_run() const { return snapshot.find_run(view.overlay); }

  // The steps in sight, and as a question's framing.
  [[nodiscard]] query::StepRange range() const { return range_of(view); }
  [[nodiscard]] std::string framing(std::uint64_t buckets) const {
    return std::to_string(range().from) + " " + std::to_string(range().to) + " " + std::to_string(buckets);
  }

  // Asks about a run: work(client, id). The question is put again as the run grows, unless it is `settled`.
  template <class Answer, class Work>
  const Answer* ask_about(const query::RunRow& run, Inquiry<Answer>& inquiry, const std::string& subject,
                          const std::string& framing, const Work& work, bool settled = false) const {
    const std::uint64_t revision = &run == &*snapshot.run ? snapshot.revision : run.steps;
    return inquiry.ask(errands, {run.id + " " + subject, framing, settled ? 0 : revision},
                       [&client = source.client(), id = run.id, work] { return work(client, id); });
  }

  template <class Answer, class Work>
  const Answer* ask(Inquiry<Answer>& inquiry, const std::string& subject, const std::string& framing,
                    const Work& work, bool settled = false) const {
    return ask_about(*snapshot.run, inquiry, subject, framing, work, settled);
  }
};

// Says why an answer is not there.
template <class Answer>
std::string excuse(const Inquiry<Answer>& inquiry) {
  return inquiry.problem().empty() ? "Loading…" : printable(inquiry.problem());
}

}  // namespace monitor::gui
