#include "daemon/history/digest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "libmonitor/model/bounds.hpp"

namespace monitor::history {
namespace {

// Most counts are 0 for every tensor, and one step's least value is its greatest.
enum class Form : std::uint8_t { constant, single, pairs };

bool same_bits(std::span<const float> a, std::span<const float> b) {
  return std::memcmp(a.data(), b.data(), a.size_bytes()) == 0;
}

// A count's code is how far it lies below the largest, in floats of three mantissa bits. 0 is an empty bin.
constexpr int kCodeShift = 20;

char code_of(float count, float largest) {
  if (count == 0) return 0;
  const std::uint32_t below = std::bit_cast<std::uint32_t>(largest) - std::bit_cast<std::uint32_t>(count);
  return static_cast<char>(1 + std::min(254U, (below + (1U << (kCodeShift - 1))) >> kCodeShift));
}

float count_of(char code, float largest) {
  if (code == 0) return 0;
  const std::uint32_t below = (static_cast<unsigned char>(code) - 1U) << kCodeShift;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(largest) - below);
}

// Past the least float32 over the largest loss scale, and the other way round.
constexpr int kFurthestBin = Magnitudes::kBinsInOctave * (150 + 1075);

Magnitudes next_magnitudes(Decoder& in) {
  Magnitudes tensor;
  tensor.zeros = in.next<float>();
  const auto largest = in.next<float>();
  tensor.first_bin = in.next<std::int16_t>();
  const std::string_view codes = in.take(in.next<std::uint16_t>());
  if (tensor.first_bin < -kFurthestBin || tensor.first_bin + std::ssize(codes) > kFurthestBin) {
    throw std::runtime_error("a tensor's magnitudes are damaged");
  }
  tensor.counts.resize(codes.size());
  std::ranges::transform(codes, tensor.counts.begin(), [&](char code) { return count_of(code, largest); });
  return tensor;
}

}  // namespace

void Stretch::take(const Stretch& later) {
  *this = steps == 0 ? later
                     : Stretch{first_sequence, later.last_sequence, std::min(min_step, later.min_step),
                               std::max(max_step, later.max_step), steps + later.steps};
}

std::vector<Stretch> read_stretches(std::string_view bytes) {
  const auto is_valid = [](const Stretch& each) {
    return model::is_step(each.min_step) && model::is_step(each.max_step) && each.min_step <= each.max_step;
  };
  auto entries = Decoder(bytes).next<std::vector<Stretch>>();
  if (!std::ranges::all_of(entries, is_valid)) throw std::runtime_error("a node's steps are damaged");
  return entries;
}

void Extremes::grow(std::size_t keys) {
  if (keys <= min.size()) return;
  min.resize(keys, kNone);
  max.resize(keys, kNone);
}

// Without branches, so that it is vectorised: std::fmin is a call for each value.
void Extremes::take(const Extremes& other) {
  const std::size_t keys = other.min.size();
  grow(keys);
  for (std::size_t key = 0; key < keys; ++key) {
    const float theirs = other.min[key];
    const float ours = std::isnan(min[key]) ? theirs : min[key];
    min[key] = theirs < ours ? theirs : ours;
  }
  for (std::size_t key = 0; key < keys; ++key) {
    const float theirs = other.max[key];
    const float ours = std::isnan(max[key]) ? theirs : max[key];
    max[key] = theirs > ours ? theirs : ours;
  }
}

void Extremes::write(std::string& bytes) const {
  if (min.empty()) return;
  Encoder out(bytes);
  const std::span values(min);
  if (!same_bits(min, max)) {
    out(Form::pairs, min, max);
  } else if (same_bits(values.subspan(1), values)) {
    out(Form::constant, static_cast<std::uint32_t>(min.size()), min.front());
  } else {
    out(Form::single, min);
  }
}

void Extremes::read(std::string_view entry, std::size_t most_keys) {
  min.clear();
  Decoder in(entry);
  const Form form = in.at_end() ? Form::single : in.next<Form>();
  if (form == Form::constant) {
    const std::size_t keys = in.next<std::uint32_t>();
    if (keys > most_keys) throw std::runtime_error("a metric has more tensors than its run");
    min.assign(keys, in.next<float>());
  } else {
    in(min);
  }
  if (form == Form::pairs) {
    in(max);
  } else {
    max = min;
  }
  if (max.size() != min.size()) throw std::runtime_error("a metric's extremes are damaged");
}

bool Extremes::is_all_zero(std::string_view entry) {
  Decoder in(entry);
  if (in.at_end() || in.next<Form>() != Form::constant) return false;
  in.next<std::uint32_t>();
  return in.next<float>() == 0;
}

Unscaling::Unscaling(double divisor) : divisor_(divisor) {
  for (std::uint32_t bin = 0; bin < kernels::kNegativeBin; ++bin) {
    const double middle = (kernels::inner_edge(bin) + kernels::inner_edge(bin + 1)) / 2;
    const double octaves = std::log2(middle) - std::log2(divisor);
    bins_[bin] = static_cast<std::int16_t>(std::floor(Magnitudes::kBinsInOctave * octaves));
  }
}

void Magnitudes::clear() {
  zeros = 0;
  counts.clear();
}

void Magnitudes::cover(int first, int end) {
  if (counts.empty()) first_bin = first;
  if (first < first_bin) {
    counts.insert(counts.begin(), first_bin - first, 0);
    first_bin = first;
  }
  if (end > end_bin()) counts.resize(end - first_bin);
}

void Magnitudes::take(const kernels::TensorScan& scan, const Unscaling& unscaling) {
  if (!scan.bins) return;
  zeros += static_cast<float>(scan.partial.zero_count);
  if (scan.bins->empty()) return;
  int first = std::numeric_limits<int>::max();
  int last = std::numeric_limits<int>::min();
  for (const kernels::BinCount entry : *scan.bins) {
    first = std::min(first, unscaling.bin_of(entry));
    last = std::max(last, unscaling.bin_of(entry));
  }
  cover(first, last + 1);
  for (const kernels::BinCount entry : *scan.bins) {
    counts[unscaling.bin_of(entry) - first_bin] += static_cast<float>(entry.count());
  }
}

void Magnitudes::take(const Magnitudes& other) {
  zeros += other.zeros;
  if (other.counts.empty()) return;
  cover(other.first_bin, other.end_bin());
  const auto ours = counts.begin() + (other.first_bin - first_bin);
  std::transform(other.counts.begin(), other.counts.end(), ours, ours, std::plus());
}

void write_magnitudes(std::string& bytes, std::span<const Magnitudes> tensors) {
  for (const Magnitudes& tensor : tensors) {
    const float largest = tensor.counts.empty() ? 0 : std::ranges::max(tensor.counts);
    Encoder{bytes}(tensor.zeros, largest, static_cast<std::int16_t>(tensor.first_bin),
                   static_cast<std::uint16_t>(tensor.counts.size()));
    bytes.resize(bytes.size() + tensor.counts.size());
    std::ranges::transform(tensor.counts, bytes.end() - std::ssize(tensor.counts),
                           [&](float count) { return code_of(count, largest); });
  }
}

Magnitudes read_magnitudes(std::string_view entry, std::size_t place) {
  Decoder in(entry);
  for (; place > 0 && !in.at_end(); --place) {
    in.take(2 * sizeof(float) + sizeof(std::int16_t));
    in.take(in.next<std::uint16_t>());
  }
  return in.at_end() ? Magnitudes() : next_magnitudes(in);
}

void Digest::take(const Digest& later) {
  stretch.take(later.stretch);
  metrics.resize(std::max(metrics.size(), later.metrics.size()));
  magnitudes.resize(std::max(magnitudes.size(), later.magnitudes.size()));
  for (std::size_t i = 0; i < later.metrics.size(); ++i) metrics[i].take(later.metrics[i]);
  for (std::size_t key = 0; key < later.magnitudes.size(); ++key) magnitudes[key].take(later.magnitudes[key]);
}

void Digest::write(std::vector<std::string>& parts, std::size_t entries) const {
  const std::size_t groups = (magnitudes.size() + kKeysInPart - 1) / kKeysInPart;
  parts.resize(std::max(parts.size(), kFirstMagnitudesPart + groups));
  const auto add_entry = [&](std::string& part, const auto& write) {
    if (part.empty()) part.resize(entries * sizeof(std::uint32_t));  // empty frames for the entries before
    Encoder(part).framed([&] { write(part); });
  };
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    add_entry(parts[i], [&](std::string& part) { metrics[i].write(part); });
  }
  for (std::size_t group = 0; group < groups; ++group) {
    const auto rest = std::span(magnitudes).subspan(group * kKeysInPart);
    add_entry(parts[kFirstMagnitudesPart + group], [&](std::string& part) {
      write_magnitudes(part, rest.first(std::min(rest.size(), kKeysInPart)));
    });
  }
}

void Digest::read(const std::vector<std::string>& parts, std::size_t entry, std::size_t most_keys) {
  metrics.clear();
  magnitudes.clear();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].empty()) continue;
    const std::string_view bytes = entries_of(parts[part], entry + 1).back();
    if (part < kFirstMagnitudesPart) {
      metrics.emplace_back().read(bytes, most_keys);
    } else {
      for (Decoder in(bytes); !in.at_end();) magnitudes.push_back(next_magnitudes(in));
    }
  }
}

std::vector<std::string_view> entries_of(std::string_view part, std::size_t count) {
  std::vector<std::string_view> entries(count);
  if (part.empty()) return entries;
  Decoder in(part);
  for (std::string_view& entry : entries) entry = in.frame();
  return entries;
}

}  // namespace monitor::history
