// The report's pictures. They take their colours from report.css, and share one width and step axis.
#pragma once

#include "cli/charts.hpp"
#include "libmonitor/plot/heat.hpp"

namespace monitor::cli {

// Any text as the content of an element or of a quoted attribute.
std::string escaped(std::string_view text);

// Each bucket's health, and above it the alerts.
std::string health_svg(const query::Series& series, const std::vector<query::Alert>& alerts, plot::Span span);

// `focus` is a step to draw a line at.
std::string chart_svg(const Chart& chart, plot::Span span, std::optional<std::int64_t> focus);

// Each gradient's norm against its own baseline, with a caption. Of many, those that stray furthest.
std::string heat_map_html(const plot::Heat& heat, plot::Span span);

// A small histogram of the magnitudes, over the powers of ten `decades`.
std::string histogram_svg(const kernels::Histogram& histogram, plot::Span decades);

}  // namespace monitor::cli
