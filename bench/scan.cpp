// The full scan's device time beside a plain read and CUB's three passes.
#include <cmath>
#include <deque>
#include <iostream>
#include <utility>

#include "bench/gpu_data.hpp"
#include "bench/peers.hpp"
#include "bench/scan_sweep.hpp"
#include "bench/table.hpp"
#include "bench/timed_scan.hpp"
#include "bench/timing.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::bench {
namespace {

namespace cuda = kernels::cuda;

void check_against_cub(const GradientSet& set, const kernels::ScanOutput& output,
                       const CubPasses::Results& cub) {
  const auto offsets = set.offsets();
  kernels::Partial whole;
  std::uint64_t binned = 0;
  for (std::size_t tensor = 0; tensor < set.counts.size(); ++tensor) {
    kernels::Partial partial = output.entry(tensor).partial;
    partial.argmax += offsets[tensor] / size_of(set.dtype);
    whole = merge(whole, partial);
    for (const kernels::BinCount bin : output.bins_of(tensor)) binned += bin.count();
  }
  // CUB sums in float32.
  const bool agrees = std::abs(output.header().totals.squares.sum / cub.sum_of_squares - 1) < 1e-3 &&
                      std::cmp_equal(whole.argmax, cub.argmax) && binned + whole.zero_count == whole.count;
  if (!agrees) throw std::runtime_error(set.name + ": the scan and CUB disagree");
}

void measure(const GradientSet& set) {
  const std::size_t bytes = set.bytes();
  std::vector<cuda::DeviceMemory> copies;
  std::deque<TimedScan> scans;
  while (copies.size() * bytes < kRotationBytes) {
    copies.push_back(make_gradients(set, copies.size()));
    scans.emplace_back(set.inputs(copies.back().get()));
  }
  const auto buffer = [&](int turn) { return std::span(copies[turn % copies.size()].get(), bytes); };
  CubPasses cub;
  const auto three_passes = [&](int turn) { cub.launch(buffer(turn), set.dtype); };
  scans[0].launch();
  three_passes(0);
  check_against_cub(set, scans[0].output(), cub.results());

  const double read_ms = read_ceiling_ms(buffer);
  const double scan_ms = median_ms([&](int turn) { scans[turn % scans.size()].launch(); });
  const double cub_ms = median_ms(three_passes);
  print_row({formatted("{}, {}", set.name, name_of(set.dtype)), std::to_string(set.counts.size()),
             std::to_string(std::llround(static_cast<double>(bytes) / 1e6)), as_ms(read_ms), as_ms(scan_ms),
             as_share(read_ms, scan_ms), as_ms(cub_ms), as_ratio(cub_ms, scan_ms)});
}

}  // namespace
}  // namespace monitor::bench

int main() try {
  using namespace monitor::bench;
  using enum monitor::kernels::DType;
  if (gpu_name().empty()) throw std::runtime_error("this benchmark needs an NVIDIA GPU");
  std::cout << gpu_name() << ", median device time\n";
  print_header({"Gradients", "Tensors", "MB", "Ceiling, ms", "Scan, ms", "Share of the ceiling", "CUB, ms",
                "CUB / scan"});
  for (const GradientSet& set : {resnet50(), gpt2(), llama_1b(), llama_8b()}) measure(set);
  for (const auto dtype : {float16, float32, float64, float8_e4m3, float8_e5m2}) measure(llama_1b(dtype));
  sweep_scan();
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-scan: " << error.what() << '\n';
  return 1;
}
