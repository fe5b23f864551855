// One metric of every tensor over the steps in sight.
#pragma once

#include "gui/panels/step_plot.hpp"
#include "gui/widgets/image.hpp"
#include "libmonitor/plot/heat.hpp"

namespace monitor::gui {

// The heat map and the table's sparklines share one answer.
class HeatSource {
 public:
  const Heat* ask(const Frame& frame);

  Inquiry<Heat> inquiry;
};

// Chooses the metric of the heat map, the sparklines and a tensor's own plot.
void draw_metric_box(Layout& layout);
void choose_known_metric(Layout& layout);  // a stored layout may hold any word

// No more than there are pixels, or one would hide another.
std::uint64_t columns_for(float width);

// Draws each column of an image over its steps, and a dashed line under those that are thinned.
void draw_columns(StepPlot& plot, const Image& image, const std::vector<query::Column>& columns);

class HeatMap {
 public:
  struct Subject {
    const Heat* heat;
    std::uint64_t serial;  // changes with it
    std::string excuse;    // for when it is null
    std::string metric;
    std::string filter;
    std::optional<TensorKey> selected;
  };

  // The health strip and the map, with its legend at the end of `tools`. Returns the row that was clicked.
  std::optional<std::size_t> draw(Frame& frame, const Subject& subject, Box tools, Box box);

  // Fills the current card with the map of the tensors, and its controls.
  void draw_tensors(Frame& frame, HeatSource& source);

 private:
  void filter(const Heat& heat, std::uint64_t serial, const std::string& words);
  void zoom(const StepPlot& plot);
  void paint(const Heat& heat, std::uint64_t serial, Theme theme, float height);
  void draw_names(const std::optional<TensorKey>& key, const Heat& heat, Box gutter,
                  const StepPlot& plot) const;
  [[nodiscard]] std::span<const std::size_t> in_sight() const;
  [[nodiscard]] std::size_t tensor_under_mouse(const Heat& heat, const StepPlot& plot,
                                               std::optional<std::size_t> column) const;

  std::vector<std::size_t> tensors_;  // the grid's rows that pass the filter
  std::pair<std::uint64_t, std::string> filtered_;
  float name_characters_ = 0;
  Span window_;  // the share of them that is in sight
  Image image_;
  std::tuple<std::uint64_t, std::string, Span, Theme, float> painted_;
};

}  // namespace monitor::gui
