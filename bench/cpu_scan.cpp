// The full scan on the CPU beside the read ceiling. Usage: monitor-bench-cpu-scan [THREADS]
#include <cmath>
#include <functional>
#include <monitor/kernels.hpp>
#include <random>

#include "bench/cpu_timing.hpp"
#include "bench/gradient_sets.hpp"
#include "bench/table.hpp"
#include "kernels/core/element.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::bench {
namespace {

using namespace kernels;
using Draw = std::function<double(double normal)>;

constexpr std::size_t kPeriod = 1'000'003;  // drawing every value would take longer than all the scans

class Bench {
 public:
  Bench(int threads, std::size_t bytes)
      : threads_(threads), buffer_(bytes, std::byte{1}), ceiling_ms_(cpu_read_ceiling_ms(buffer_, threads)) {}

  [[nodiscard]] const std::byte* data() const { return buffer_.data(); }
  [[nodiscard]] std::int64_t capacity(DType dtype) const { return std::ssize(buffer_) / size_of(dtype); }

  // With the values repeated from the buffer's start.
  void fill(DType dtype, const Draw& draw = std::identity()) {
    std::mt19937 engine;
    std::normal_distribution<double> normal;
    period_.resize(kPeriod);
    with_dtype(dtype, [&](auto type) {
      using Type = Element<type()>;
      auto* elements = reinterpret_cast<Type::Bits*>(buffer_.data());
      for (std::size_t i = 0; i < kPeriod; ++i) {
        elements[i] = Type::encode(draw(normal(engine)));
        period_[i] = Type::decode(elements[i]);
      }
      for (std::int64_t i = kPeriod; i < capacity(dtype); ++i) elements[i] = elements[i - kPeriod];
    });
  }

  // Of tensors that cover every `step`-th element of their extents.
  void report(const std::string& name, std::span<const ScanInput> inputs, int step = 1) {
    ScanPlan plan(inputs);
    std::vector<std::byte> output(plan.output_bytes());
    const double ms = median_wall_ms([&] { plan.scan(output, {.threads = threads_}); }, 11);
    check(name, inputs, step, read_totals(output));

    std::size_t bytes = 0;
    for (const auto& [view, in_totals, in_norm] : inputs)
      bytes += view.layout.count() * step * size_of(view.dtype);
    const double ceiling_ms = ceiling_ms_ * static_cast<double>(bytes) / static_cast<double>(buffer_.size());
    print_row({name, std::string(name_of(inputs[0].view.dtype)), std::to_string(bytes / 1'000'000),
               as_ms(ceiling_ms), as_ms(ms), as_share(ceiling_ms, ms)});
  }

  void report(const std::string& name, DType dtype, const Layout& layout, int step = 1) {
    report(name, std::vector{ScanInput{{data(), dtype, layout}}}, step);
  }

 private:
  void check(const std::string& name, std::span<const ScanInput> inputs, int step,
             const Totals& found) const {
    std::uint64_t non_finite_count = 0;
    double squares = 0;
    for (const auto& [view, in_totals, in_norm] : inputs) {
      std::size_t at = (static_cast<const std::byte*>(view.data) - data()) / size_of(view.dtype) % kPeriod;
      for (auto left = view.layout.count(); left > 0;
           --left, at += at + step < kPeriod ? step : step - kPeriod) {
        if (std::isfinite(period_[at])) {
          squares += period_[at] * period_[at];
        } else {
          ++non_finite_count;
        }
      }
    }
    if (found.non_finite_count != non_finite_count ||
        !(std::abs(found.squares.norm() - std::sqrt(squares)) <= 1e-6 * std::sqrt(squares))) {
      throw std::runtime_error("the scan is wrong for " + name);
    }
  }

  int threads_;
  std::vector<std::byte> buffer_;
  double ceiling_ms_;
  std::vector<double> period_;
};

void print_titles(const char* first) {
  print_header({first, "dtype", "MB", "Ceiling, ms", "Ours, ms", "Of ceiling"});
}

void sweep_layouts(Bench& bench) {
  const std::int64_t count = bench.capacity(DType::float32);
  const std::int64_t rows = count / 4096;
  bench.report("Transposed", DType::float32, {2, {4096, rows}, {1, 4096}});
  bench.report("channels_last", DType::float32,
               {4, {count / (256 * 9), 256, 3, 3}, {256 * 9, 1, 256 * 3, 256}});
  bench.report("Every other element", DType::float32, {1, {count / 2}, {2}}, 2);
  bench.report("At an odd offset",
               std::vector{ScanInput{{bench.data() + 4, DType::float32, Layout::row_major({count - 1})}}});
  bench.report("5,000 tensors of 16",
               GradientSet{"", DType::float32, std::vector<std::int64_t>(5000, 16)}.inputs(bench.data()));
}

void sweep_values(Bench& bench) {
  const std::vector<std::pair<const char*, Draw>> kinds{
      {"99% zeros", [](double x) { return std::abs(x) > 2.576 ? x : 0; }},
      {"A constant", [](double) { return 0.1; }},
      {"A large mean", [](double x) { return 1000 + x; }},
      {"Heavy tails", [](double x) { return 1e-3 / x; }},
      {"Near the largest value", [](double x) { return 1e37 * x; }},
      {"Subnormal", [](double x) { return 1e-41 * x; }},
      {"All NaN", [](double) { return NAN; }}};
  for (const auto& [name, draw] : kinds) {
    bench.fill(DType::float32, draw);
    bench.report(name, DType::float32, Layout::row_major({bench.capacity(DType::float32)}));
  }
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  if (argc == 2 && std::string_view(argv[1]) == "--counts") {
    print_counts(gpt2());
    return 0;
  }
  const auto threads = static_cast<int>(cpu::thread_count(argc > 1 ? std::stoi(argv[1]) : 0));
  std::cout << threads << " threads, median wall time\n";
  const GradientSet set = gpt2();
  Bench bench(threads, set.bytes());

  print_titles("Gradients");
  bench.fill(set.dtype);
  bench.report(set.name, set.inputs(bench.data()));

  print_titles("Other inputs");
  sweep_layouts(bench);
  sweep_values(bench);
  for (const DType dtype : kDTypes) {
    bench.fill(dtype);
    bench.report("One tensor", dtype, Layout::row_major({bench.capacity(dtype)}));
  }
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-cpu-scan: " << error.what() << '\n';
  return 1;
}
