#include "libmonitor/model/range.hpp"

#include <algorithm>
#include <cmath>

namespace monitor::model {

FormatLimits limits_of(kernels::DType format) {
  const kernels::Format bits = format_of(format);
  const double normal = smallest_normal(format);
  const double step = std::ldexp(1, -bits.mantissa_bits);
  // A format with no infinity has one more octave, whose last code is its NaN.
  const double top_power = std::ldexp(1, bits.bias() + (bits.has_infinity ? 0 : 1));
  const double largest = top_power * (2 - (bits.has_infinity ? 1 : 2) * step);
  return {normal * step / 2, normal, largest, largest + top_power * step / 2};
}

std::optional<double> headroom(double magnitude, kernels::DType format) {
  if (!(magnitude > 0)) return std::nullopt;
  return std::log2(limits_of(format).overflows) - std::log2(magnitude);
}

void RangeTally::add(const kernels::TensorScan& tensor, double factor) {
  const double largest = largest_of(tensor.partial);
  largest_ = std::max(largest_, largest * factor);
  if (!tensor.bins) return;
  for (const kernels::BinCount entry : *tensor.bins) {
    const std::uint32_t bin = entry.bin() % kernels::kNegativeBin;
    const double high = std::min(kernels::inner_edge(bin + 1), largest);
    add_bin(kernels::inner_edge(bin) * factor, high * factor, entry.count());
  }
}

void RangeTally::add(const kernels::Histogram& histogram, double scale, std::optional<double> abs_max) {
  for (std::size_t bin = 0; bin < histogram.counts.size(); ++bin) {
    if (histogram.counts[bin] == 0) continue;
    const auto [low, edge] =
        std::minmax({std::abs(histogram.edges[bin]), std::abs(histogram.edges[bin + 1])});
    const double high = std::min(edge, abs_max.value_or(edge));
    largest_ = std::max(largest_, high * scale);
    add_bin(low * scale, high * scale, histogram.counts[bin]);
  }
}

void RangeTally::add_bin(double low, double high, std::uint64_t count) {
  const auto elements = static_cast<double>(count);
  const auto below = [&](double limit) {
    if (limit <= low) return 0.0;
    return limit >= high ? elements : elements * (limit - low) / (high - low);
  };
  count_ += elements;
  vanishing_ += below(limits_.vanishes);
  subnormal_ += below(limits_.normal) - below(limits_.vanishes);
  overflowing_ += elements - below(limits_.overflows);
}

}  // namespace monitor::model
