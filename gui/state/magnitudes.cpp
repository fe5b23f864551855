#include "gui/state/magnitudes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace monitor::gui {

Magnitudes magnitudes_of(const kernels::Histogram& histogram) {
  constexpr double kOctavesPerDecade = std::numbers::ln10 / std::numbers::ln2;
  Magnitudes result;
  for (std::size_t i = 0; i < histogram.counts.size() && i + 1 < histogram.edges.size(); ++i) {
    const Span values{histogram.edges[i], histogram.edges[i + 1]};
    const bool negative = values.from < 0;
    const double outer = negative ? -values.from : values.to;
    const double inner = negative ? -values.to : values.from;
    const Span decades{std::log10(inner > 0 ? inner : outer / 2),
                       std::log10(outer)};  // the least bin reaches 0
    if (histogram.counts[i] == 0 || !std::isnormal(decades.size())) continue;

    const double height = static_cast<double>(histogram.counts[i]) / (decades.size() * kOctavesPerDecade);
    if (result.bars.empty()) result.decades = decades;
    result.decades = {std::min(result.decades.from, decades.from), std::max(result.decades.to, decades.to)};
    result.tallest = std::max(result.tallest, height);
    result.bars.push_back({values, decades, histogram.counts[i], negative ? -height : height});
  }
  return result;
}

std::vector<LinearBar> linear_bars(const kernels::Histogram& histogram, double least_width) {
  std::vector<LinearBar> bars;
  for (std::size_t i = 0; i < histogram.counts.size() && i + 1 < histogram.edges.size(); ++i) {
    if (bars.empty() || bars.back().values.size() >= least_width)
      bars.push_back({{.from = histogram.edges[i]}});
    bars.back().values.to = histogram.edges[i + 1];
    bars.back().count += histogram.counts[i];
  }
  std::erase_if(bars, [](const LinearBar& bar) { return bar.count == 0; });
  return bars;
}

}  // namespace monitor::gui
