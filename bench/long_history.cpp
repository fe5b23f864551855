#include "bench/long_history.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "daemon/config/config.hpp"
#include "daemon/history/writer.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/os/clock.hpp"

namespace monitor::bench {
namespace {

constexpr std::int64_t kSide = 2048;
constexpr double kElements = kSide * kSide;
constexpr double kLossScale = 65536;
constexpr std::int64_t kStepNs = 200'000'000;
constexpr std::int64_t kWholeAroundSpike = 48;
constexpr std::size_t kTensorStepsInCommit = 1 << 16;

// What a scan finds in tensors of normally distributed elements, without the elements.
class Gradients {
 public:
  Gradients() {
    std::normal_distribution<double> normal;
    for (double& value : noise_) value = normal(random_);
  }

  double noise() { return noise_[random_() % noise_.size()]; }

  void fill(model::TensorResult& result, double deviation, bool with_bins) {
    const double squares = kElements * deviation * deviation;
    result.partial = {.count = static_cast<std::uint64_t>(kElements),
                      .zero_count = random_() % 64,
                      .argmin = random_() % (kSide * kSide),
                      .argmax = random_() % (kSide * kSide),
                      .min = -deviation * (5.2 + noise() / 5),
                      .max = deviation * (5.2 + noise() / 5),
                      .l1_norm = kElements * deviation * std::numbers::sqrt2 * std::numbers::inv_sqrtpi};
    result.partial.moments.sums = {0,
                                   kElements,
                                   kSide * deviation * noise(),
                                   squares,
                                   squares * deviation * noise() / 100,
                                   squares * deviation * deviation * (3 + noise() / 100)};
    result.bins = with_bins ? std::optional(bins_for(deviation)) : std::nullopt;
  }

 private:
  std::vector<kernels::BinCount> bins_for(double deviation) {
    std::vector<kernels::BinCount> bins;
    const auto bin_at = [](double value) {
      return kernels::bin_of(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    };
    const std::uint32_t first = bin_at(deviation / kElements);
    std::vector<double> expected;  // of one sign
    double below = 0;
    for (std::uint32_t bin = first; bin <= bin_at(5 * deviation); ++bin) {
      const double above = std::erf(kernels::inner_edge(bin + 1) / deviation / std::numbers::sqrt2);
      expected.push_back(kElements / 2 * (above - std::exchange(below, above)));
    }
    for (std::uint32_t bin : {first, first + kernels::kNegativeBin}) {
      for (const double mean : expected) {
        const double count = mean + std::sqrt(mean) * noise();
        if (count >= 1) bins.push_back(kernels::BinCount::of(bin, static_cast<std::uint64_t>(count)));
        ++bin;
      }
    }
    return bins;
  }

  std::minstd_rand random_{1};
  std::array<double, 4096> noise_{};
};

class Trainer {
 public:
  explicit Trainer(const LongRun& run) : run_(run) {
    model::Schema schema{.scalar_names = {"learning_rate", "tokens_per_s"}};
    for (std::size_t place = 0; place < run.tensors; ++place) {
      schema.tensors.push_back({.name = tensor_name(place), .shape = {kSide, kSide}});
      usual_.push_back(1e-5 * kLossScale * std::exp(gradients_.noise() / 2));
    }
    record_.schema = std::make_shared<const model::Schema>(std::move(schema));
    record_.tensors.resize(run.tensors);
    record_.scale_before = kLossScale;
  }

  const model::StepRecord& step(std::int64_t step, std::optional<std::size_t> spike_origin, bool with_bins) {
    const double progress = static_cast<double>(step) / static_cast<double>(run_.steps);
    const double size = (1 + 2 * std::exp(-20 * progress)) * (1 + gradients_.noise() / 20);
    record_.sequence = step + 1;
    record_.step = step;
    record_.time_ns = started_ns_ + step * kStepNs;
    record_.loss = 2 + 8 / (1 + 200 * progress) + gradients_.noise() / 30 + (spike_origin ? 3 : 0);
    record_.scalars = {3e-4 * (1 + std::cos(std::numbers::pi * progress)), 8e4 + 1e3 * gradients_.noise()};
    record_.totals = {};
    for (std::size_t place = 0; place < run_.tensors; ++place) {
      double deviation = usual_[place] * size * (1 + gradients_.noise() / 20);
      if (spike_origin && place <= *spike_origin) deviation *= place == *spike_origin ? LongRun::kSpike : 8;
      gradients_.fill(record_.tensors[place], deviation, with_bins);
      record_.totals = merge(record_.totals, totals_of(record_.tensors[place].partial, place));
    }
    return record_;
  }

  [[nodiscard]] std::int64_t started_ns() const { return started_ns_; }

 private:
  const LongRun& run_;
  std::int64_t started_ns_ = os::wall_time_ns() - run_.steps * kStepNs;
  Gradients gradients_;
  std::vector<double> usual_;
  model::StepRecord record_;
};

}  // namespace

std::string tensor_name(std::size_t place) {
  constexpr std::array kParts{"attention.q",   "attention.k", "attention.v",
                              "attention.out", "mlp.up",      "mlp.down"};
  return formatted("blocks.{}.{}.weight", place / kParts.size(), kParts.at(place % kParts.size()));
}

void write_history(const LongRun& run, const std::filesystem::path& folder, bool every_step_whole) {
  const std::filesystem::path file = folder / (run.id + ".db");
  if (std::filesystem::exists(file))
    throw std::runtime_error(file.string() + " exists: choose another folder");
  Trainer trainer(run);
  history::Writer writer(file,
                         {{.id = run.id,
                           .name = run.name,
                           .job = run.id,
                           .host = "synthetic",
                           .started_ns = trainer.started_ns()}},
                         daemon::load_config({}).detail_bytes);
  const auto steps_in_commit = static_cast<std::int64_t>(kTensorStepsInCommit / run.tensors);
  model::StepSummary summary;
  for (std::int64_t step = 0, spike = 0; step < run.steps; ++step) {
    if (step > run.spike_step(spike) + kWholeAroundSpike) ++spike;
    const std::int64_t age = run.steps - step;
    const bool is_spike = step == run.spike_step(spike);
    const bool is_whole = every_step_whole || age <= run.whole_steps || step % run.whole_steps == 0 ||
                          std::abs(step - run.spike_step(spike)) <= kWholeAroundSpike;
    const bool with_bins = is_whole || step % (age < 8 * run.whole_steps ? 8 : 64) == 0;
    const model::StepRecord& record =
        trainer.step(step, is_spike ? std::optional(run.spike_origin(spike)) : std::nullopt, with_bins);
    summary = summarize(record, summary);
    is_whole ? writer.add(record, summary) : writer.add_thinned(record, summary);
    if (is_spike) {
      writer.add(model::Alert{.step = step,
                              .rule = "planted-spike",
                              .tensor = tensor_name(run.spike_origin(spike)),
                              .value = LongRun::kSpike,
                              .message = "the benchmark has planted a spike here"});
    }
    if (step % steps_in_commit == 0) writer.commit(record.time_ns);
  }
  writer.add(model::RunEnd{});
  writer.commit(summary.time_ns);
}

}  // namespace monitor::bench
