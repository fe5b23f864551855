#include "gui/panels/dashboard.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace monitor::gui {
namespace {

// In the order of Page.
constexpr std::array kTabs{"1 Overview",    "2 Model", "3 Tensor", "4 Loss scale",
                           "5 Explanation", "6 Run",   "7 Ranks"};

void handle_step_keys(Frame& frame) {
  const Snapshot& snapshot = frame.snapshot;
  View& view = frame.view;
  if (pressed(ImGuiKey_Space)) view.following() ? pause(view, snapshot) : resume(view);
  for (const auto& [key, direction] : {std::pair{ImGuiKey_LeftArrow, -1}, {ImGuiKey_RightArrow, 1}}) {
    if (!pressed(key, true)) continue;
    ImGui::GetIO().KeyShift ? leap(view, snapshot, direction * std::max(frame.span().size() / 20, 1.0))
                            : move_step(view, snapshot, direction);
  }
  if (pressed(ImGuiKey_Home) && snapshot.run->first_step)
    select_step(view, snapshot, *snapshot.run->first_step);
  if (pressed(ImGuiKey_End) && snapshot.run->last_step) select_step(view, snapshot, *snapshot.run->last_step);
  if (typed('+') || typed('=')) zoom(view, snapshot, 0.5);
  if (typed('-')) zoom(view, snapshot, 2);
  if (pressed(ImGuiKey_P, true)) move_alert(view, snapshot, -1);
  if (pressed(ImGuiKey_N, true)) move_alert(view, snapshot, 1);
}

void handle_keys(Frame& frame) {
  const Snapshot& snapshot = frame.snapshot;
  View& view = frame.view;
  if (pressed(ImGuiKey_PageUp, true)) move_run(view, snapshot, 1);  // the newest run is on top
  if (pressed(ImGuiKey_PageDown, true)) move_run(view, snapshot, -1);
  if (!snapshot.run) return;
  handle_step_keys(frame);
  if (pressed(ImGuiKey_L)) frame.layout.linear = !frame.layout.linear;
  if (const auto key = selected_tensor(view, snapshot); key && pressed(ImGuiKey_K)) toggle_pin(view, *key);
  if (pressed(ImGuiKey_O)) {
    const auto shown = std::ranges::find(snapshot.runs, snapshot.run->id, &query::RunRow::id);
    view.overlay = view.overlay.empty() && shown != snapshot.runs.begin() ? std::prev(shown)->id : "";
  }
}

void draw_tabs(Page& page, Box line) {
  ImGui::SetCursorScreenPos(line.top_left());
  for (std::size_t i = 0; i < kTabs.size(); ++i) {
    if (i > 0) ImGui::SameLine(0, em(0.2F));
    const bool by_key = pressed(static_cast<ImGuiKey>(ImGuiKey_1 + i));
    if (choice(kTabs[i], page == static_cast<Page>(i)) || by_key) page = static_cast<Page>(i);
  }
}

}  // namespace

void Dashboard::draw(const Snapshot& snapshot, View& view, Layout& layout) {
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(ImGui::GetIO().DisplaySize);
  ImGui::Begin("dashboard", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoScrollWithMouse |
                   ImGuiWindowFlags_NoBringToFrontOnFocus);
  Frame frame{snapshot, view, layout, order_, source_, errands_, cursor_};
  choose_known_metric(layout);
  handle_keys(frame);
  header_.draw(frame);
  Box box = Box::remaining();
  if (!snapshot.runs.empty()) draw_sidebar(frame, split_left("sidebar", box, layout.sidebar));
  if (snapshot.run) {
    draw_run(frame, box);
  } else {
    const Card card("welcome", box);
    draw_welcome(snapshot);
  }
  cursor_ = frame.hovered;
  ImGui::End();
}

void Dashboard::ask_for_shared(Frame& frame) {
  frame.rules = frame.ask(
      rules_, "", "", [](const query::Client& client, const std::string& run) { return client.rules(run); });
  const query::RunRow* other = frame.other_run();
  if (other == nullptr) return;
  frame.overlay = frame.ask_about(*other, overlay_, "", frame.framing(frame.view.buckets),
                                  [range = frame.range(), buckets = frame.view.buckets](
                                      const query::Client& client, const std::string& run) {
                                    return client.series(run, range, buckets);
                                  });
  if (!frame.snapshot.step) return;
  const std::int64_t step = frame.snapshot.step->step;
  const auto* rows = frame.ask_about(*other, overlay_step_, "", std::to_string(step),
                                     [step](const query::Client& client, const std::string& run) {
                                       return client.steps(run, {.range = {step, step}});
                                     });
  if (rows != nullptr && !rows->empty()) frame.overlay_step = &rows->back();
}

void Dashboard::draw_sidebar(Frame& frame, Box box) {
  const Snapshot& snapshot = frame.snapshot;
  {
    const Card card(
        "runs",
        snapshot.run ? box.cut_top(std::min(runs_height(snapshot), box.height() * 0.36F), card_gap()) : box);
    draw_runs(frame);
  }
  if (!snapshot.run) return;
  const Card card("alerts", box);
  alerts_.draw(frame);
}

void Dashboard::draw_run(Frame& frame, Box box) {
  frame.view.buckets =
      std::clamp<std::uint64_t>(std::bit_floor(static_cast<unsigned>(box.size().x * 1.1F)), 2, 2048);
  ask_for_shared(frame);
  table_.move_selection(frame);
  draw_tabs(frame.layout.page, box.cut_top(ImGui::GetFrameHeight(), card_gap()));
  {
    const Card card("scrubber", box.cut_top(tool_card_height(), card_gap()));
    scrubber_.draw(frame);
  }
  switch (frame.layout.page) {
    case Page::model:
      return draw_model(frame, box);
    case Page::tensor:
      return tensor_page_.draw(frame, table_, box);
    case Page::scale:
      return scale_page_.draw(frame, box);
    case Page::explanation:
      return draw_explanation(frame, box);
    case Page::ranks:
      return ranks_page_.draw(frame, box);
    case Page::run: {
      const Card card("facts", box, true);
      return draw_run_facts(frame);
    }
    default:
      return draw_overview(frame, box);
  }
}

void Dashboard::draw_overview(Frame& frame, Box box) {
  {
    const Card card("lanes", split_top("overview top", box, frame.layout.overview_top));
    const Snapshot& snapshot = frame.snapshot;
    const bool is_scaled = (snapshot.step && snapshot.step->loss_scale) || !snapshot.decisions.empty();
    std::function<void(Box, Box)> scalar;
    if (snapshot.step && !snapshot.step->scalars.empty() &&
        (!is_scaled || Box::remaining().height() > em(26))) {
      scalar = [&](Box gutter, Box plot) { scalar_.draw(frame, gutter, plot); };
    }
    is_scaled ? draw_lanes(frame, {Metric::loss, Metric::grad_norm, Metric::loss_scale}, scalar)
              : draw_lanes(frame, {Metric::loss, Metric::grad_norm}, scalar);
  }
  {
    const Card card("tensors", split_left("overview left", box, frame.layout.overview_left));
    table_.draw(frame, heat_);
  }
  const Card card("tensor", box);
  tensor_.draw_selected(frame);
}

void Dashboard::draw_model(Frame& frame, Box box) {
  {
    const Card card("heat map", split_top("model top", box, frame.layout.model_top));
    heat_map_.draw_tensors(frame, heat_);
  }
  const Card card("tensors", box);
  table_.draw(frame, heat_);
}

void Dashboard::draw_explanation(Frame& frame, Box box) {
  {
    const Card card("lanes", split_top("explanation top", box, frame.layout.explanation_top));
    draw_lanes(frame, {Metric::loss, Metric::grad_norm});
  }
  {
    const Card card("story", split_left("explanation left", box, frame.layout.explanation_left));
    explanation_.draw(frame);
  }
  const Card card("tensor", box);
  tensor_.draw_selected(frame);
}

}  // namespace monitor::gui
