// What `watch` shows, as lines of text.
#pragma once

#include "cli/charts.hpp"
#include "cli/terminal.hpp"

namespace monitor::cli {

struct Sight {
  std::optional<query::RunRow> run;  // empty while there is none
  query::Series series;
  std::vector<query::StepRow> latest;     // the last few steps
  std::vector<query::TensorRow> tensors;  // worst first
  std::vector<query::Alert> alerts;
  std::string problem;  // why the rest may be old
};

struct Look {
  ScreenSize size;
  bool has_colour = false;
  bool is_ascii = false;
  std::string keys;  // the last line
};

// No more lines than the screen has rows, and none wider than it.
std::vector<std::string> draw(const Sight& sight, const Look& look);

}  // namespace monitor::cli
