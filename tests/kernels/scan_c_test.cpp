// The scan through libmonitor.so.
#include <monitor/kernels.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "tests/kernels/batch.hpp"
#include "tests/kernels/platform.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using kernels::DType;
using Axes = std::array<std::int64_t, 2>;

constexpr monitor_device kOnHost{MONITOR_HOST, 0};
constexpr Axes kHalf{2, 2};

void succeeds(monitor_result result) {
  INFO(monitor_last_error());
  REQUIRE(result == MONITOR_OK);
}

// The error's text, if it is an argument's.
std::string refusal(monitor_result result) {
  return result == MONITOR_ERROR_ARGUMENT ? monitor_last_error() : "";
}

// The left and right half of  1  0  |  8  NaN
//                             8 -4  |  0   2     in different dtypes, the right one transposed.
struct Halves {
  explicit Halves(Platform& where) : platform(where) {
    static constexpr Axes kTransposed{1, 2};
    Batch batch;
    batch.add(DType::float8_e4m3, {1, 0, 8, -4}).add(DType::float64, {8, 0, kNan, 2});
    const auto views = platform.place(batch.memory(), batch.views());
    const monitor_device device{platform.device().is_cuda() ? MONITOR_CUDA : MONITOR_HOST, 0};
    const std::array<monitor_view, 2> tensors{
        {{views[0].data, device, MONITOR_FLOAT8_E4M3, 2, kHalf.data()},
         {views[1].data, device, MONITOR_FLOAT64, 2, kHalf.data(), kTransposed.data()}}};
    succeeds(monitor_scan_plan_create(tensors.data(), tensors.size(), device, &plan));
    succeeds(monitor_scan_plan_sizes(plan, &sizes));
    output = platform.allocate(sizes.output_bytes);
    context = {sizeof(context), platform.stream(), platform.allocate(sizes.scratch_bytes).data(),
               sizes.scratch_bytes};
  }
  ~Halves() { monitor_scan_plan_destroy(plan); }
  Halves(const Halves&) = delete;
  Halves& operator=(const Halves&) = delete;

  [[nodiscard]] monitor_tensor_scan result(std::size_t tensor) const {
    monitor_tensor_scan found{};
    succeeds(monitor_scan_read_tensor(platform.read(output).data(), output.size(), 2, tensor, &found));
    return found;
  }

  Platform& platform;
  monitor_scan_plan* plan = nullptr;
  monitor_scan_sizes sizes{};
  std::span<std::byte> output;
  monitor_context context{};
};

PLATFORM_TEST("the C API scans shards and merges them into the whole", "") {
  const Halves halves(platform);
  succeeds(monitor_scan(halves.plan, halves.output.data(), halves.output.size(), &halves.context));
  monitor_scan_totals totals{};
  succeeds(monitor_scan_read_totals(platform.read(halves.output).data(), halves.output.size(), &totals));
  CHECK((totals.non_finite_count == 1 && totals.first_bad_tensor == 1));
  CHECK(std::abs(totals.l2_norm - std::sqrt(149)) < 1e-5);

  monitor_tensor_scan whole = halves.result(0);
  monitor_tensor_scan right = halves.result(1);
  succeeds(monitor_scan_place(&whole, 2, kHalf.data(), Axes{0, 0}.data(), Axes{2, 4}.data()));
  succeeds(monitor_scan_place(&right, 2, kHalf.data(), Axes{0, 2}.data(), Axes{2, 4}.data()));
  succeeds(monitor_scan_merge(&whole, &right));

  monitor_scan_figures figures{};
  succeeds(monitor_scan_get_figures(&whole, 2, &figures));
  CHECK((figures.count == 8 && figures.nan_count == 1 && figures.zero_count == 2));
  CHECK((figures.argmax == 2 && figures.first_non_finite == 3 && figures.argmin == 5));
  CHECK((figures.min == -2 && figures.max == 4 && figures.l1_norm == 11.5));
  CHECK(std::abs(figures.variance - (149.0 / 7 - 225.0 / 49) / 4) < 1e-5);

  const auto histogram = std::make_unique<monitor_histogram>();
  succeeds(monitor_scan_get_histogram(&whole, 1, histogram.get()));
  REQUIRE(histogram->bin_count == 27);
  CHECK((histogram->edges[0] == -4.5 && histogram->edges[27] == 9 && histogram->counts[26] == 2));

  monitor_quantile median{};
  succeeds(monitor_scan_get_quantile(&whole, 0.5, 1, &median));
  CHECK((median.low == 1 && median.high == 1.125));
}

PLATFORM_TEST("the C API scans with prepared scratch memory and says when a histogram had no room", "") {
  const Halves halves(platform);
  succeeds(monitor_scan_prepare(halves.plan, &halves.context));
  succeeds(monitor_scan_prepared(halves.plan, halves.output.data(), halves.sizes.least_output_bytes,
                                 &halves.context));
  const monitor_tensor_scan left = halves.result(0);
  monitor_scan_figures figures{};
  succeeds(monitor_scan_get_figures(&left, 1, &figures));
  CHECK((figures.l2_norm == 9 && figures.first_non_finite == MONITOR_NO_INDEX));
  monitor_quantile median{};
  CHECK_THAT(refusal(monitor_scan_get_quantile(&left, 0.5, 1, &median)), ContainsSubstring("no histogram"));
}

TEST_CASE("the C API's scan refuses bad arguments by name") {
  const double value = 1;
  const auto plan_for = [](const monitor_view& view) {
    monitor_scan_plan* plan = nullptr;
    return refusal(monitor_scan_plan_create(&view, 1, kOnHost, &plan));
  };
  CHECK(plan_for({&value, kOnHost, 6}) == "tensor 0: 6 is not a monitor_dtype");
  CHECK(plan_for({&value, kOnHost, MONITOR_FLOAT64, 9}) == "tensor 0: rank 9 is not between 0 and 8");
  CHECK(plan_for({&value, kOnHost, MONITOR_FLOAT64, 1}) == "tensor 0: its shape is NULL");
  CHECK(plan_for({&value, {2, 0}}) == "tensor 0: 2 is not a monitor_device_type");
  CHECK(plan_for({&value, {MONITOR_CUDA, -1}}) == "tensor 0: -1 is not the index of a CUDA device");

  const auto host = host_platform();
  const Halves halves(*host);
  const auto scan_with = [&](void* output, const monitor_context* context) {
    return refusal(monitor_scan(halves.plan, output, halves.output.size(), context));
  };
  const monitor_context unsized{};
  CHECK_THAT(scan_with(halves.output.data(), &unsized), ContainsSubstring("sizeof(monitor_context)"));
  CHECK(scan_with(nullptr, nullptr) == "the output is NULL");
  CHECK(refusal(monitor_scan(nullptr, nullptr, 0, nullptr)) == "the plan is NULL");

  succeeds(monitor_scan(halves.plan, halves.output.data(), halves.output.size(), nullptr));
  monitor_tensor_scan left = halves.result(0);
  CHECK(refusal(monitor_scan_merge(&left, nullptr)) == "the part is NULL");
  CHECK_THAT(refusal(monitor_scan_place(&left, -1, nullptr, nullptr, nullptr)), ContainsSubstring("rank -1"));
  left.bin_count = MONITOR_SCAN_BINS + 1;
  CHECK_THAT(refusal(monitor_scan_merge(&left, &left)), ContainsSubstring("not written by"));
}

}  // namespace
}  // namespace monitor::test
