#include "gui/panels/tensor_now.hpp"

#include <algorithm>
#include <numeric>

#include "gui/widgets/plot.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/unscale.hpp"

namespace monitor::gui {
namespace {

constexpr float kFiguresCharacters = 19;
constexpr float kPlacesCharacters = 26;
constexpr float kLeastPlotCharacters = 36;

// Labelled values, in as many columns as the box has room for. What does not fit whole is left out.
class Figures {
 public:
  Figures(Box box, int columns) : box_(box), columns_(columns) {}

  void add(std::string_view label, const std::string& value, ImU32 color, const std::string& in_full) {
    if (column_ == 0) line_ = box_.cut_top(em(1.1F));
    const float width = (box_.width() + em(0.8F)) / columns_;
    const Box cell{line_.left + column_ * width, line_.top, line_.left + (column_ + 1) * width - em(0.8F),
                   line_.bottom};
    column_ = (column_ + 1) % columns_;
    if (cell.height() < em(1)) return;
    text_at(cell.top_left(), {0, 0}, label, ink.dim);
    text_at({cell.right, cell.top}, {1, 0},
            fitted(value, cell.width() - size_of(label).x - character_width()), color);
    if (ImGui::IsWindowHovered() && ImGui::IsMouseHoveringRect(cell.top_left(), cell.bottom_right()))
      tooltip(in_full);
  }

  void count(std::string_view label, std::optional<std::uint64_t> count, ImU32 color) {
    const std::uint64_t value = count.value_or(0);
    add(label, value < (columns_ == 1 ? 10'000'000 : 100'000) ? grouped(value) : compact(value),
        value > 0 ? color : ink.dim, grouped(value));
  }

  void figure(std::string_view label, std::optional<double> value, const std::string& place = "") {
    add(label, brief(value), ink.text, exact(value) + place);
  }

 private:
  Box box_;
  int columns_;
  int column_ = 0;
  Box line_;
};

std::string at(const query::TensorRow& tensor, std::optional<std::uint64_t> index) {
  return index ? " at " + coordinates(*index, tensor.shape) : "";
}

void draw_counts(Figures& list, const query::TensorRow& tensor) {
  list.count("zeros", tensor.zero_count, ink.text);
  list.count("NaN", tensor.nan_count, ink.critical);
  list.count("+inf", tensor.pos_inf_count, ink.critical);
  list.count("-inf", tensor.neg_inf_count, ink.critical);
}

void draw_figures(const query::TensorRow& tensor, Box box) {
  const kernels::Figures& figures = tensor.figures;
  Figures list(box, 1);
  list.count("elements", tensor.count, ink.text);
  draw_counts(list, tensor);
  if (figures.first_non_finite) {
    list.add("first", coordinates(*figures.first_non_finite, tensor.shape), ink.critical,
             "The first non-finite element is" + at(tensor, figures.first_non_finite));
  }
  list.count("subnormal", tensor.subnormal_count, ink.text);
  list.figure("min", figures.min, at(tensor, figures.argmin));
  list.figure("max", figures.max, at(tensor, figures.argmax));
  list.figure("L2 norm", figures.l2_norm);
  list.figure("mean", figures.mean);
  list.figure("std", figures.std);
  list.figure("skewness", figures.skewness);
  list.figure("kurtosis", figures.kurtosis);
}

struct Spot {
  const char* label;
  Mark mark;
  std::uint64_t index;
};

std::vector<Spot> spots_of(const kernels::Figures& figures) {
  std::vector<Spot> spots;
  if (figures.first_non_finite)
    spots.push_back({"first bad", {"×", ink.critical}, *figures.first_non_finite});
  if (figures.argmax) spots.push_back({"max", {"▲", ink.blue}, *figures.argmax});
  if (figures.argmin) spots.push_back({"min", {"▼", ink.violet}, *figures.argmin});
  return spots;
}

void list_spots(const query::TensorRow& tensor, Box& box, std::size_t most) {
  std::vector<Spot> spots = spots_of(tensor.figures);
  spots.resize(std::min(spots.size(), most));
  for (const Spot& spot : spots) {
    const std::string words = formatted("{} {}{}", spot.mark.symbol, spot.label, at(tensor, spot.index));
    text_at(box.cut_top(em(1.1F)).top_left(), {0, 0}, fitted(words, box.width()), spot.mark.color);
  }
}

// The tensor as a matrix: its first axis runs down, and all others across.
void draw_places(const query::TensorRow& tensor, Box box) {
  list_spots(tensor, box, 3);
  if (tensor.shape.empty() || tensor.count.value_or(0) == 0 || box.height() < em(5)) return;
  const std::uint64_t rows = tensor.shape.size() > 1 ? tensor.shape.front() : 1;
  const std::uint64_t columns = *tensor.count / rows;
  const Box caption = box.cut_bottom(em(1), em(0.2F));
  text_at({(box.left + box.right) / 2, caption.top}, {0.5F, 0},
          fitted(counted(rows, "row") + " of " + std::to_string(columns), box.width()), ink.dim);
  box.cut_top(em(0.2F));
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  canvas.AddRectFilled(box.top_left(), box.bottom_right(), ink.well);
  canvas.AddRect(box.top_left(), box.bottom_right(), ink.line);
  for (const Spot& spot : spots_of(tensor.figures)) {
    const auto along = [](float from, float to, std::uint64_t index, std::uint64_t length) {
      return std::round(
          std::lerp(from + em(0.5F), to - em(0.5F), (static_cast<float>(index) + 0.5F) / length));
    };
    const ImVec2 point{along(box.left, box.right, spot.index % columns, columns),
                       along(box.top, box.bottom, spot.index / columns, rows)};
    canvas.AddLine({box.left, point.y}, {box.right - 1, point.y}, faded(spot.mark.color, 0.3F));
    canvas.AddLine({point.x, box.top}, {point.x, box.bottom - 1}, faded(spot.mark.color, 0.3F));
    draw_mark(canvas, point, spot.mark);
  }
}

// Draws what goes with the histogram, and leaves the room for that.
void draw_around(const query::TensorRow& tensor, Box& box) {
  const float characters = box.width() / character_width();
  if (characters >= 2 * kLeastPlotCharacters + kFiguresCharacters) {
    draw_places(tensor, box.cut_right(kPlacesCharacters * character_width(), em(1)));
  }
  if (characters >= kLeastPlotCharacters + kFiguresCharacters) {
    return draw_figures(tensor, box.cut_right(kFiguresCharacters * character_width(), em(0.8F)));
  }
  Figures list(box.cut_top(em(2.2F)), 2);
  draw_counts(list, tensor);
  Box spots = box.cut_top(em(2.2F), em(0.1F));
  list_spots(tensor, spots, 2);
}

const query::TensorRow* find(const query::StepTensors* step, const TensorKey& key) {
  if (step == nullptr) return nullptr;
  const auto found = std::ranges::find_if(step->tensors, [&](const auto& row) { return key.matches(row); });
  return found == step->tensors.end() ? nullptr : &*found;
}

void say(Box box, std::string_view words) {
  ImGui::SetCursorScreenPos(box.top_left());
  ImGui::BeginChild("instead", box.size());
  placeholder(words);
  ImGui::EndChild();
}

}  // namespace

void TensorNow::draw_title(Frame& frame, const TensorKey& key, Box& box, bool with_button) {
  Box line = box.cut_top(ImGui::GetFrameHeight(), em(0.2F));
  const float middle = (line.top + line.bottom) / 2;
  if (with_button) {
    const bool pinned =
        std::ranges::any_of(frame.view.pinned, [&](const auto& kept) { return kept.matches(key); });
    const char* label = pinned ? "Kept" : "Keep";
    ImGui::SetCursorScreenPos(line.cut_right(choice_width(label), em(0.5F)).top_left());
    if (choice(label, pinned, "Keep this tensor beside the next ones that you select (K)"))
      toggle_pin(frame.view, key);
  }
  const std::string whole = label_of(key.name, key.kind);
  {
    const Strong strong;
    const std::string shown = fitted(whole, line.width());
    const Box place = line.cut_left(size_of(shown).x, em(1));
    text_at({place.left, middle}, {0, 0.5F}, shown, ink.text);
    if (shown != whole && ImGui::IsMouseHoveringRect(place.top_left(), place.bottom_right()))
      tooltip(printable(whole));
  }
  if (const query::TensorRow* row = find(&frame.snapshot.tensors, key)) {
    const std::string type = shape_text(row->shape) + " " + printable(row->dtype);
    if (size_of(type).x <= line.width()) text_at({line.right, middle}, {1, 0.5F}, type, ink.dim);
  }
}

void TensorNow::draw(Frame& frame, const TensorKey& key, Box box) {
  const Snapshot& snapshot = frame.snapshot;
  const std::string step = std::to_string(snapshot.tensors.step.value_or(0));
  const auto read = [wanted = query::TensorsQuery{.step = snapshot.tensors.step, .name = key.name}](
                        const query::Client& client, const std::string& run) {
    return client.tensors(run, wanted);
  };
  if (snapshot.tensors.tensors.empty()) return say(box, "This step has no figures of single tensors.");
  if (find(&snapshot.tensors, key) == nullptr) return say(box, "This step holds no " + printable(key.name));
  const query::TensorRow* tensor =
      snapshot.tensor && key.matches(*snapshot.tensor) ? &*snapshot.tensor : nullptr;
  if (tensor == nullptr) tensor = find(frame.ask(pinned_, key.name, step, read, true), key);
  if (tensor == nullptr) return say(box, excuse(pinned_));
  if (tensor->absent) return say(box, "Absent: the trainer had no values for it at this step.");

  draw_around(*tensor, box);
  if (!tensor->histogram) return say(box, "This histogram was not stored.");
  if (tensor->histogram->counts.empty()) return say(box, "No element is finite and non-zero.");
  Shown shown{*tensor->histogram};
  if (tensor->kind == "gradient" || tensor->kind == "local_gradient")
    shown.loss_scale = model::divisor_for(snapshot.tensors.loss_scale.value_or(1));
  if (const query::RunRow* run = frame.other_run()) {
    const query::TensorRow* other = find(frame.ask_about(*run, other_run_, key.name, step, read), key);
    if (other != nullptr && other->histogram) shown.other = &*other->histogram;
  }
  const bool steady = snapshot.live() && frame.view.following();
  frame.layout.linear ? plot_.draw_linear(shown, box, steady) : plot_.draw_magnitudes(shown, box, steady);
}

void TensorNow::draw_selected(Frame& frame) {
  const std::optional<TensorKey> key = selected_tensor(frame.view, frame.snapshot);
  if (!key) return placeholder("No tensor to show.");
  Box box = Box::remaining();
  draw_title(frame, *key, box, false);
  draw(frame, *key, box);
}

void explain_no_tensors(Frame& frame) {
  const query::StepTensors& step = frame.snapshot.tensors;
  if (!step.step)
    return placeholder(frame.view.step ? "This step was not recorded." : "No step has arrived yet.");
  if (step.detail == query::Detail::whole) return placeholder("This step has no tensors.");
  if (const auto nearest = step.nearest_whole_step) {
    const std::string label = formatted("Go to step {}, the nearest with tensors", *nearest);
    if (choice(label, false, "Enter") || pressed(ImGuiKey_Enter))
      select_step(frame.view, frame.snapshot, *nearest);
  }
  placeholder(step.detail == query::Detail::thinned
                  ? "The history keeps only this step's totals: its tensors were thinned out."
                  : "Only this step's totals reached the daemon, which was behind or away.");
}

}  // namespace monitor::gui
