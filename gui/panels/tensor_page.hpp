// The tensor view: the kept tensors and the selected one side by side, now and over time.
#pragma once

#include <array>

#include "gui/panels/tensor_now.hpp"
#include "gui/panels/tensors.hpp"

namespace monitor::gui {

class TensorColumn {
 public:
  void draw(Frame& frame, const TensorKey& key);

 private:
  void draw_density(Frame& frame, const query::Distribution* known, const Axis& axis, Box box);
  void draw_metric(Frame& frame, const TensorKey& key, Box box);

  TensorNow now_;
  Inquiry<query::Distribution> distribution_;
  Inquiry<query::Series> metric_;
  Inquiry<query::Series> other_metric_;
  Axis axis_;  // of the distribution
  std::uint64_t axis_serial_ = 0;
  Image density_;
  std::tuple<std::uint64_t, Span, float> painted_;
};

class TensorPage {
 public:
  void draw(Frame& frame, TensorTable& table, Box box);

 private:
  std::array<TensorColumn, kMaxPinned + 1> columns_;
};

}  // namespace monitor::gui
