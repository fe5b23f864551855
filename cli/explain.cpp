#include "cli/explain.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "cli/terminal.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/model/unscale.hpp"

namespace monitor::cli {
namespace {

std::size_t line_width() {
  constexpr std::size_t kNarrowest = 40;
  constexpr std::size_t kWidest = 110;
  if (::isatty(STDOUT_FILENO) == 0) return std::string::npos / 2;
  return std::clamp<std::size_t>(Terminal::size().columns, kNarrowest, kWidest);
}

// Breaks only at spaces, so that a name stays whole.
void print_wrapped(const std::string& text, std::string_view indent, std::string_view hanging) {
  const std::string safe = model::printable(text);
  const std::size_t width = line_width();
  for (std::string_view rest = safe; !rest.empty(); indent = hanging) {
    const std::size_t room = width - indent.size();
    std::size_t end = rest.size() <= room ? rest.size() : rest.rfind(' ', room);
    if (end == std::string_view::npos) end = std::min(rest.find(' '), rest.size());
    std::cout << indent << rest.substr(0, end) << '\n';
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

}  // namespace

void print_story(const query::Explanation& story) {
  print_wrapped(story.headline, "", "");
  for (const query::Section& section : story.sections) {
    std::cout << '\n' << model::printable(section.title) << '\n';
    for (const std::string& line : section.lines) print_wrapped(line, "  - ", "    ");
  }
}

std::vector<query::RangeRow> range_rows(const query::StepTensors& step, const std::vector<double>& scales) {
  const auto is_gradient = [](const query::TensorRow& tensor) {
    return tensor.kind == name_of(model::TensorKind::gradient);
  };
  const bool has_gradients = std::ranges::any_of(step.tensors, is_gradient);
  const auto row_at = [&](kernels::DType format, double scale) {
    model::RangeTally tally(format);
    for (const query::TensorRow& tensor : step.tensors) {
      if (tensor.histogram && is_gradient(tensor) == has_gradients)
        tally.add(*tensor.histogram, scale, tensor.figures.abs_max);
    }
    return query::range_row(step.step.value_or(0), format, scale, tally);
  };
  std::vector<query::RangeRow> rows;
  for (const kernels::DType format : model::kNarrowFormats) {
    for (const double scale : scales) rows.push_back(row_at(format, scale));
    if (!scales.empty()) continue;
    const double in_force = has_gradients ? model::divisor_for(step.loss_scale.value_or(1)) : 1;
    rows.push_back(row_at(format, in_force));
    const auto headroom = rows.back().headroom;
    const double highest = headroom ? std::exp2(std::ceil(std::log2(in_force) + *headroom) - 1) : in_force;
    if (highest != in_force && std::isnormal(highest)) rows.push_back(row_at(format, highest));
  }
  return rows;
}

}  // namespace monitor::cli
