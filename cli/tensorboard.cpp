// `export` as TensorBoard event files. The field numbers are those of TensorBoard's event.proto,
// summary.proto and histogram.proto. Four small messages do not justify linking Protocol Buffers.
#include <bit>
#include <boost/crc.hpp>
#include <cmath>
#include <map>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/pages.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::cli {
namespace {

// Without --every: an even sample of the steps that have tensors, and as many of the first alerts' steps.
constexpr std::size_t kSampledSteps = 50;

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// One message in the wire format.
class Proto {
 public:
  Proto& integer(unsigned field, std::uint64_t value) { return key(field, 0).varint(value); }
  Proto& real(unsigned field, double value) { return key(field, 1).raw(bytes_of(value)); }
  Proto& real32(unsigned field, float value) { return key(field, 5).raw(bytes_of(value)); }
  Proto& text(unsigned field, std::string_view value) {
    return key(field, 2).varint(value.size()).raw(value);
  }
  Proto& message(unsigned field, const Proto& value) { return text(field, value.bytes); }
  Proto& reals(unsigned field, const std::vector<double>& values) {
    return text(field, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
  }

  std::string bytes;

 private:
  Proto& key(unsigned field, unsigned wire_type) { return varint(field << 3U | wire_type); }

  Proto& varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
    bytes += static_cast<char>(value);
    return *this;
  }

  Proto& raw(std::string_view more) {
    bytes += more;
    return *this;
  }
};

std::uint32_t masked_crc(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(castagnoli.checksum()), 15) + 0xA282EAD8U;
}

class EventFile {
 public:
  EventFile(const std::filesystem::path& path, std::int64_t started_ns) : output_(path) {
    write(event_at(started_ns).text(3, "brain.Event:2"));
  }

  void add(std::int64_t time_ns, std::int64_t step, const Proto& summary) {
    write(event_at(time_ns).integer(2, static_cast<std::uint64_t>(step)).message(5, summary));
  }

  void finish() { output_.finish(); }

 private:
  static Proto event_at(std::int64_t time_ns) { return Proto().real(1, static_cast<double>(time_ns) * 1e-9); }

  void write(const Proto& event) {
    const std::uint64_t length = event.bytes.size();
    for (const std::string_view part : {bytes_of(length), std::string_view(event.bytes)}) {
      output_.write(part);
      output_.write(bytes_of(masked_crc(part)));
    }
  }

  Output output_;
};

void add_scalar(Proto& summary, std::string_view tag, std::optional<double> value) {
  if (value) summary.message(1, Proto().text(1, tag).real32(2, static_cast<float>(*value)));
}

// TensorBoard reads it as Markdown, in which an indented line is plain text.
Proto text_summary(std::string_view tag, const std::vector<std::string>& lines) {
  constexpr unsigned kStringType = 7;
  std::string text;
  for (const std::string& line : lines) text += "    " + model::printable(line) + "\n";
  const Proto tensor = Proto().integer(1, kStringType).message(2, {}).text(8, text);
  const Proto metadata = Proto().message(1, Proto().text(1, "text"));
  return Proto().message(1, Proto().text(1, tag).message(8, tensor).message(9, metadata));
}

// A bucket ends at its limit, and the first begins at the least value. Zeros get one of their own.
Proto histogram_of(const query::TensorRow& tensor) {
  const auto& [edges, counts] = *tensor.histogram;
  std::vector<double> limits;
  std::vector<double> heights;
  const auto add = [&](double limit, double count) {
    if (count == 0 && !heights.empty() && heights.back() == 0) {
      limits.back() = limit;
    } else {
      limits.push_back(limit);
      heights.push_back(count);
    }
  };
  const auto zeros = static_cast<double>(tensor.zero_count.value_or(0));
  if (zeros > 0 && (edges.empty() || edges.front() >= 0)) add(edges.empty() ? 0 : edges.front(), zeros);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    add(edges[i + 1], static_cast<double>(counts[i]) + (edges[i] < 0 && edges[i + 1] > 0 ? zeros : 0));
  }
  if (zeros > 0 && !edges.empty() && edges.back() <= 0) add(0, zeros);

  double total = 0;
  for (const double height : heights) total += height;
  const kernels::Figures& figures = tensor.figures;
  Proto histogram;
  histogram.real(1, *figures.min)
      .real(2, *figures.max)
      .real(3, total)
      .real(4, figures.mean.value_or(0) * total);
  return histogram.real(5, std::pow(figures.l2_norm.value_or(0), 2)).reals(6, limits).reals(7, heights);
}

Proto summary_proto(const query::StepRow& step) {
  Proto summary;
  add_scalar(summary, "loss", step.loss);
  add_scalar(summary, "loss_scale", step.loss_scale);
  add_scalar(summary, "grad_norm", step.non_finite_count > 0 ? NAN : step.grad_norm);  // which it marks
  for (const query::Scalar& scalar : step.scalars) add_scalar(summary, "scalar/" + scalar.name, scalar.value);
  return summary;
}

Proto summary_proto(const query::StepTensors& step) {
  Proto summary;
  for (const query::TensorRow& tensor : step.tensors) {
    const bool is_damaged = tensor.figures.first_non_finite.has_value();
    add_scalar(summary, tensor.kind + "_l2_norm/" + tensor.name, is_damaged ? NAN : tensor.figures.l2_norm);
    if (!tensor.histogram || !tensor.figures.min) continue;
    summary.message(1, Proto().text(1, tensor.kind + "/" + tensor.name).message(5, histogram_of(tensor)));
  }
  return summary;
}

using StepTimes = std::map<std::int64_t, std::int64_t>;
using StepLines = std::map<std::int64_t, std::vector<std::string>>;

StepTimes sampled(const StepTimes& whole, const StepLines& alerts) {
  StepTimes kept;
  for (const auto& [step, lines] : alerts) {
    if (kept.size() < kSampledSteps && whole.contains(step)) kept.emplace(step, whole.at(step));
  }
  if (whole.size() <= kSampledSteps) return whole;
  const auto first = static_cast<double>(whole.begin()->first);
  const double stride = (static_cast<double>(whole.rbegin()->first) - first) / (kSampledSteps - 1);
  for (std::size_t i = 0; i + 1 < kSampledSteps; ++i)
    kept.insert(*whole.lower_bound(std::llround(first + i * stride)));
  kept.insert(*whole.rbegin());
  return kept;
}

void write_attempt(const query::Client& client, const std::string& id, const query::StepRange& range,
                   const Options& options, EventFile& file) {
  StepLines alerts;
  for (const query::Alert& alert : within(client.alerts(id), range))
    alerts[alert.step].push_back(line_of(alert));
  StepTimes whole;
  StepTimes alert_times;
  std::int64_t last_ns = 0;
  for_each_page(client, id, range, [&](const std::vector<query::StepRow>& rows) {
    for (const query::StepRow& row : rows) {
      last_ns = row.time_ns;
      if (alerts.contains(row.step)) alert_times[row.step] = row.time_ns;
      if (!options.wants(row.step)) continue;
      file.add(row.time_ns, row.step, summary_proto(row));
      if (row.detail == query::Detail::whole) whole[row.step] = row.time_ns;
    }
  });
  for (const auto& [step, lines] : alerts) {
    file.add(alert_times.contains(step) ? alert_times[step] : last_ns, step, text_summary("alerts", lines));
  }
  if (!options.every) whole = sampled(whole, alerts);
  std::vector<query::TensorsQuery> questions;
  questions.reserve(whole.size());
  for (const auto& [step, time_ns] : whole)
    questions.push_back({step, options.tensors.name, true, range.attempt});
  for_each_detail(client, id, questions, [&](std::size_t place, const query::StepTensors& tensors) {
    const std::int64_t step = *questions[place].step;
    file.add(whole[step], step, summary_proto(tensors));
  });
}

}  // namespace

void export_tensorboard(const query::Client& client, const query::RunRow& run, query::StepRange range,
                        const Options& options) {
  if (options.output.empty() || options.output == "-") {
    throw std::runtime_error("TensorBoard reads a folder: name one with --output");
  }
  for (const query::AttemptRow& attempt : run.attempts) {
    if (options.attempt && attempt.attempt != options.attempt) continue;
    // Attempts repeat step numbers, so TensorBoard must take each for a run of its own.
    std::filesystem::path folder = options.output;
    if (attempt.attempt != run.attempts.front().attempt) folder /= formatted("attempt-{}", attempt.attempt);
    std::filesystem::create_directories(folder);
    const auto path =
        folder / formatted("events.out.tfevents.{}.{}", attempt.started_ns / 1'000'000'000, run.id);
    EventFile file(path, attempt.started_ns);
    range.attempt = attempt.attempt;
    write_attempt(client, run.id, range, options, file);
    file.finish();
  }
  announce_file(options.output, options);
}

}  // namespace monitor::cli
