// The full scan's device time beside a plain read and CUB's three passes.
#include <cmath>
#include <format>
#include <functional>
#include <iostream>
#include <utility>

#include "bench/gpu_data.hpp"
#include "bench/peers.hpp"
#include "bench/timing.hpp"
#include "kernels/cuda/scanner.hpp"

namespace monitor::bench {
namespace {

namespace cuda = kernels::cuda;
using cuda::check;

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
  std::vector<cuda::Scanner> scanners(kRotationBytes / bytes + 1);
  for (cuda::Scanner& scanner : scanners) {
    copies.push_back(make_gradients(set, copies.size()));
    scanner.set_inputs(set.inputs(copies.back().get()));
    scanner.prepare(nullptr);
  }
  const auto buffer = [&](int turn) { return std::span(copies[turn % copies.size()].get(), bytes); };
  // The results go to host memory, as they do in a run.
  const std::size_t output_bytes = kernels::max_output_bytes(set.inputs(nullptr));
  const cuda::PinnedMemory output = cuda::allocate_pinned(output_bytes);
  const auto scan = [&](int turn) {
    scanners[turn % scanners.size()].launch({output.get(), output_bytes}, nullptr);
  };
  CubPasses cub;
  const auto three_passes = [&](int turn) { cub.launch(buffer(turn), set.dtype); };

  scan(0);
  three_passes(0);
  check_against_cub(set, {output.get(), set.counts.size()}, cub.results());

  const double read_ms = read_ceiling_ms(buffer);
  const double scan_ms = median_ms(scan);
  const double cub_ms = median_ms(three_passes);
  const double megabytes = static_cast<double>(bytes) / 1e6;
  std::cout << std::format(
                   "{:<13} {:<9} {:>7} {:>7.0f} {:>8.3f} {:>9.0f} {:>8.3f} {:>9.1f}% {:>7.3f} {:>8.2f}x\n",
                   set.name, name_of(set.dtype), set.counts.size(), megabytes, read_ms, megabytes / read_ms,
                   scan_ms, 100 * read_ms / scan_ms, cub_ms, cub_ms / scan_ms)
            << std::flush;
}

// One GiB of bfloat16, filled or viewed in ways that the scan was not tuned to.
void measure_awkward_inputs() {
  constexpr std::int64_t kRows = 16384;
  constexpr std::int64_t kColumns = 32768;
  const GradientSet set{"", kernels::DType::bfloat16, {kRows * kColumns}};
  const cuda::DeviceMemory memory = make_gradients(set, 0);
  const double read_ms = read_ceiling_ms([&](int) { return std::span(memory.get(), set.bytes()); });
  const auto report = [&](const std::string& name, const std::vector<kernels::ScanInput>& inputs) {
    cuda::Scanner scanner;
    scanner.set_inputs(inputs);
    scanner.prepare(nullptr);
    const std::size_t bytes = kernels::max_output_bytes(inputs);
    const cuda::PinnedMemory output = cuda::allocate_pinned(bytes);
    const double scan_ms = median_ms([&](int) { scanner.launch({output.get(), bytes}, nullptr); });
    std::cout << std::format("{:<20} {:>8.3f} {:>9.1f}%\n", name, scan_ms, 100 * read_ms / scan_ms);
  };
  const auto one = [&](std::size_t offset, const kernels::Layout& layout) {
    return std::vector<kernels::ScanInput>{{{memory.get() + offset, set.dtype, layout}}};
  };

  std::cout << "\n1 GiB of bfloat16     scan ms of ceiling\n";
  report("one tensor", set.inputs(memory.get()));
  report("odd offset", one(2, {1, {kRows * kColumns - 1}, {1}}));
  report("4,096 tensors",
         GradientSet{"", set.dtype, std::vector(4096, kRows * kColumns / 4096)}.inputs(memory.get()));
  const auto transposed = one(0, {2, {kColumns, kRows}, {1, kColumns}});
  report("transposed", transposed);
  report("channels last", one(0, {3, {kRows * 8, 256, 16}, {4096, 1, 256}}));
  report("every other", one(0, {1, {kRows * kColumns / 2}, {2}}));
  for (const auto& [name, byte] : {std::pair{"zeros", 0}, {"constant", 0x3F}, {"NaN", 0xFF}}) {
    check(cudaMemset(memory.get(), byte, set.bytes()), "cannot fill the buffer");
    report(name, set.inputs(memory.get()));
    report(name + std::string(", transposed"), transposed);
  }
}

}  // namespace
}  // namespace monitor::bench

int main() try {
  using namespace monitor::bench;
  using monitor::kernels::DType;
  if (gpu_name().empty()) throw std::runtime_error("this benchmark needs an NVIDIA GPU");
  std::cout
      << gpu_name() << ", median device time\n"
      << "set           dtype     tensors      MB  read ms read GB/s  scan ms of ceiling  CUB ms CUB/scan\n";
  for (const GradientSet& set :
       {resnet50(), gpt2(), llama_1b(), llama_8b(), llama_1b(DType::float16), llama_1b(DType::float32)}) {
    measure(set);
  }
  measure_awkward_inputs();
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-scan: " << error.what() << '\n';
  return 1;
}
