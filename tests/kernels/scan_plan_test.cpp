// The scan as a user of the library calls it.
#include <algorithm>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <monitor/kernels.hpp>

#include "tests/kernels/platform.hpp"
#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Catch::Matchers::ContainsSubstring;

ScanResults results_of(Platform& platform, const ScanPlan& plan, std::span<const std::byte> output) {
  return read_scan(platform.read(output), plan.tensor_count());
}

// One float32 tensor, long enough for many blocks or threads.
struct Changing {
  explicit Changing(Platform& where) : platform(where) {}

  void fill(float value) const {
    const std::vector<float> values(kCount, value);
    platform.copy(memory.data(), values.data(), memory.size());
  }
  [[nodiscard]] TensorScan result() const { return results_of(platform, plan, output).tensors.at(0); }

  static constexpr std::int64_t kCount = 1'000'003;
  Platform& platform;
  std::span<std::byte> memory = platform.allocate(kCount * sizeof(float));
  TensorView view{memory.data(), DType::float32, Layout::row_major({kCount}), platform.device()};
  ScanPlan plan{std::span(&view, 1)};
  std::span<std::byte> output = platform.allocate(plan.output_bytes());
  Context context = platform.context(plan.scratch_bytes());
};

PLATFORM_TEST("a plan scans random lists with stale scratch memory that is only aligned to 16 bytes", "") {
  for (int seed = 2000; seed < 2020; ++seed) {
    const Batch batch = random_batch(seed);
    const std::vector<TensorView> views = batch.views();
    ScanPlan plan(platform.place(batch.memory(), views));
    const std::span<std::byte> output = platform.allocate(plan.output_bytes() + 8).subspan(8);
    plan.scan(output, {platform.stream(), platform.allocate(plan.scratch_bytes() + 16).subspan(16)});
    const ScanResults found = results_of(platform, plan, output);
    for (std::size_t tensor = 0; tensor < views.size(); ++tensor) {
      CAPTURE(seed, tensor);
      const TensorScan& one = found.tensors.at(tensor);
      REQUIRE(one.bins);
      check_scanned({one.partial, one.figures(), one.bins}, reference_for(views[tensor]),
                    views[tensor].dtype);
    }
  }
}

PLATFORM_TEST("prepared scratch memory serves any number of scans", "") {
  Changing tensor(platform);
  tensor.plan.prepare(tensor.context);
  for (const float value : {1.0F, NAN, -3.0F}) {
    tensor.fill(value);
    tensor.plan.scan_prepared(tensor.output, tensor.context);
    const TensorScan found = tensor.result();
    CHECK(found.partial.nan_count == (std::isnan(value) ? Changing::kCount : 0));
    CHECK(found.figures().mean == (std::isnan(value) ? std::nullopt : std::optional<double>(value)));
  }
}

PLATFORM_TEST("a captured scan sees the values at each replay, whatever became of its scratch memory", "") {
  Changing tensor(platform);
  const auto replay = platform.capture([&] { tensor.plan.scan(tensor.output, tensor.context); });
  const std::vector<std::byte> junk(tensor.context.scratch.size(), std::byte{0x77});
  for (const float value : {2.0F, -0.5F, 4.0F}) {
    tensor.fill(value);
    platform.copy(tensor.context.scratch.data(), junk.data(), junk.size());
    replay();
    CHECK(tensor.result().figures().max == value);
    CHECK(tensor.result().histogram().value().counts == std::vector<std::uint64_t>{Changing::kCount});
  }
}

PLATFORM_TEST("the least output holds everything but the histograms", "") {
  Changing tensor(platform);
  tensor.fill(2);
  tensor.plan.scan(tensor.output.first(tensor.plan.least_output_bytes()), tensor.context);
  CHECK(tensor.result().figures().mean == 2);
  CHECK_FALSE(tensor.result().histogram());
}

PLATFORM_TEST("an empty list is scanned on the device that it names", "") {
  const std::vector<TensorView> none;
  CHECK_THROWS_WITH(ScanPlan(none), ContainsSubstring("name the device"));
  ScanPlan plan(none, platform.device());
  const std::span<std::byte> output = platform.allocate(plan.output_bytes());
  plan.scan(output, platform.context(plan.scratch_bytes()));
  CHECK(results_of(platform, plan, output).totals == Totals{});
}

PLATFORM_TEST("a scan with a bad argument names it and writes nothing", "") {
  Changing tensor(platform);
  auto& [where, memory, view, plan, output, context] = tensor;
  CHECK_THROWS_WITH(plan.scan(output.first(100), context), ContainsSubstring("the output: it has 100 bytes"));
  CHECK_THROWS_WITH(plan.scan(output.subspan(4), context), ContainsSubstring("multiple of 8"));
  CHECK_THROWS_WITH(plan.scan_prepared(output, context), ContainsSubstring("prepared last"));
  if (platform.device().is_cuda()) {
    CHECK_THROWS_WITH(plan.scan(output, {context.stream}),
                      ContainsSubstring("the scratch memory: it has 0 bytes"));
  }
  CHECK(std::ranges::count(platform.read(output), Platform::kStale) == std::ssize(output));

  const auto plan_with = [&](const TensorView& second) { return ScanPlan(std::vector{view, second}); };
  CHECK_THROWS_WITH(plan_with({view.data, view.dtype, view.layout, cuda_device(7)}),
                    ContainsSubstring("tensor 1: it lies on CUDA device 7"));
  CHECK_THROWS_WITH(plan_with({nullptr, view.dtype, view.layout, view.device}),
                    ContainsSubstring("no address"));
  CHECK_THROWS_WITH(plan_with({memory.data() + 4, DType::float64, {}, view.device}),
                    ContainsSubstring("not aligned for float64"));
}

PLATFORM_TEST("reading an output that was cut short or never written is refused", "") {
  Changing tensor(platform);
  CHECK_THROWS_WITH(tensor.result(), ContainsSubstring("outside the scan's output"));
  tensor.fill(1);
  tensor.plan.scan(tensor.output, tensor.context);
  const std::vector<std::byte> bytes = platform.read(tensor.output);
  const auto first = [&](std::size_t count) { return std::span(bytes).first(count); };
  const std::size_t least = tensor.plan.least_output_bytes();
  CHECK(read_tensor(first(least + sizeof(BinCount)), 1, 0) == tensor.result());
  CHECK_THROWS_WITH(read_scan(first(least), 1), ContainsSubstring("outside the scan's output"));
  CHECK_THROWS_WITH(read_scan(first(least - 1), 1), ContainsSubstring("ends too early"));
  CHECK_THROWS_WITH(read_tensor(bytes, 1, 1), ContainsSubstring("no tensor 1"));
}

}  // namespace
}  // namespace monitor::test
