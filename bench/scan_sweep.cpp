#include "bench/scan_sweep.hpp"

#include <cmath>
#include <functional>
#include <stdexcept>

#include "bench/gpu_data.hpp"
#include "bench/table.hpp"
#include "bench/timed_scan.hpp"
#include "bench/timing.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::bench {
namespace {

using kernels::DType;
using kernels::Layout;
using Inputs = std::vector<kernels::ScanInput>;
using View = std::function<Inputs(const std::byte* data, DType dtype, std::int64_t count)>;

constexpr std::size_t kGiB = std::size_t{1} << 30;
constexpr std::int64_t kRow = 16384;

struct Case {
  std::string name;
  Values values;
  View view;
};

View as_one(const std::function<Layout(std::int64_t count)>& layout, int offset = 0) {
  return [=](const std::byte* data, DType dtype, std::int64_t count) {
    return Inputs{{{data + std::ptrdiff_t{offset} * size_of(dtype), dtype, layout(count - offset)}}};
  };
}

// Back to back, so at any alignment.
Inputs as_5000(const std::byte* data, DType dtype, std::int64_t count) {
  constexpr std::int64_t kTensors = 5000;
  const std::int64_t each = count / kTensors;
  Inputs inputs;
  for (std::int64_t tensor = 0; tensor < kTensors; ++tensor) {
    inputs.push_back({{data + tensor * each * size_of(dtype), dtype, Layout::row_major({each})}});
  }
  return inputs;
}

Layout flat(std::int64_t count) { return Layout::row_major({count}); }
Layout transposed(std::int64_t count) { return {2, {kRow, count / kRow}, {1, kRow}}; }
Layout channels_last(std::int64_t count) { return {3, {count / 4096, 256, 16}, {4096, 1, 256}}; }
Layout three_channels_last(std::int64_t count) { return {3, {count / 3072, 3, 1024}, {3072, 1, 3}}; }
Layout cut_rows(std::int64_t count) { return {2, {count / kRow, kRow - 16}, {kRow, 1}}; }
Layout every_other(std::int64_t count) { return {1, {count / 2}, {2}}; }

std::vector<Case> cases() {
  return {{"Normal", Values::normal, as_one(flat)},
          {"99% zeros", Values::mostly_zeros, as_one(flat)},
          {"A constant", Values::constant, as_one(flat)},
          {"Heavy tails", Values::heavy_tails, as_one(flat)},
          {"Far from zero", Values::far_from_zero, as_one(flat)},
          {"Near the smallest", Values::tiny, as_one(flat)},
          {"Near the largest", Values::huge, as_one(flat)},
          {"Rising", Values::rising, as_one(flat)},
          {"1% NaN", Values::some_nan, as_one(flat)},
          {"All NaN", Values::all_nan, as_one(flat)},
          {"Odd offset", Values::normal, as_one(flat, 1)},
          {"5,000 tensors", Values::normal, as_5000},
          {"`channels_last`", Values::normal, as_one(channels_last)},
          {"`channels_last`, 3 channels, constant", Values::constant, as_one(three_channels_last)},
          {"Transposed", Values::normal, as_one(transposed)},
          {"Transposed, constant", Values::constant, as_one(transposed)},
          {"Transposed, heavy tails", Values::heavy_tails, as_one(transposed)},
          {"Transposed, all NaN", Values::all_nan, as_one(transposed)},
          {"Not dense: rows cut short", Values::normal, as_one(cut_rows)},
          {"Not dense: every other element", Values::normal, as_one(every_other)}};
}

// It also checks that each element was counted once.
double scan_ms(const Inputs& inputs) {
  const TimedScan scan(inputs);
  const double ms = median_ms([&](int) { scan.launch(); });
  for (std::size_t tensor = 0; tensor < inputs.size(); ++tensor) {
    const kernels::Partial& partial = scan.output().entry(tensor).partial;
    std::uint64_t counted = partial.non_finite_count() + partial.zero_count;
    for (const kernels::BinCount bin : scan.output().bins_of(tensor)) counted += bin.count();
    if (counted != inputs[tensor].view.layout.count()) throw std::runtime_error("the scan miscounted");
  }
  return ms;
}

void sweep_cases(std::span<std::byte> buffer) {
  const double read_ms = read_ceiling_ms([&](int) { return buffer; });
  std::vector<std::string> cells{"1 GiB"};
  for (const DType dtype : kernels::kDTypes) cells.emplace_back(name_of(dtype));
  print_header(cells);
  for (const auto& [name, values, view] : cases()) {
    cells = {name};
    for (const DType dtype : kernels::kDTypes) {
      fill(buffer, dtype, values);
      const double ms = scan_ms(view(buffer.data(), dtype, std::ssize(buffer) / size_of(dtype)));
      cells.push_back(formatted("{:.0f}%", 100 * read_ms / ms));
    }
    print_row(cells);
  }
}

void measure_size(const std::string& name, std::span<std::byte> buffer, DType dtype, const View& view) {
  fill(buffer, dtype, Values::normal);
  const double read_ms = read_ceiling_ms([&](int) { return buffer; });
  const Inputs inputs = view(buffer.data(), dtype, std::ssize(buffer) / size_of(dtype));
  const double host_ms = scan_ms(inputs);
  const TimedScan scan(inputs);
  const auto output = kernels::cuda::allocate_device(kernels::max_output_bytes(inputs));
  const double device_ms = median_ms([&](int) { scan.launch_to(output.get()); });
  print_row({name, as_ms(read_ms), as_ms(host_ms), as_share(read_ms, host_ms), as_ms(device_ms),
             as_share(read_ms, device_ms)});
}

}  // namespace

void sweep_scan() {
  const auto memory = kernels::cuda::allocate_device(10 * kGiB);
  sweep_cases({memory.get(), kGiB});

  print_header({"Sizes", "Ceiling, ms", "To host memory, ms", "Share", "To GPU memory, ms", "Share"});
  measure_size("One bfloat16 tensor of 5.4 billion", {memory.get(), 10 * kGiB}, DType::bfloat16,
               as_one(flat));
  for (const std::size_t count : {16384, 1024, 16}) {
    measure_size(formatted("5,000 float32 tensors of {}", count),
                 {memory.get(), 5000 * count * sizeof(float)}, DType::float32, as_5000);
  }
}

}  // namespace monitor::bench
