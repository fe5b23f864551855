// What reductions refuse, and their C API.
#include <monitor/kernels.h>

#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/kernels/reduce_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Catch::Matchers::ContainsSubstring;

struct Example {
  std::array<float, 6> input{1, 5, 3, 4, 2, 9};
  std::array<std::int64_t, 2> indices{-1, -1};
  std::array<double, 4> room{};
  TensorView view{input.data(), DType::float32, Layout::row_major({2, 3})};

  MutableView output(const Layout& layout = Layout::row_major({2}), DType dtype = DType::float64) {
    return {room.data(), dtype, layout};
  }
};

void check_refusal(const std::string& message, const std::function<void()>& call) {
  INFO(message);
  try {
    call();
    FAIL("nothing was thrown");
  } catch (const std::invalid_argument& error) {
    CHECK_THAT(error.what(), ContainsSubstring(message));
  }
}

TEST_CASE_METHOD(Example, "Reductions name a bad axis or input", "[reduce]") {
  check_refusal("rank 2 has no axis 2", [&] { argmax(view, 2, {indices}); });
  check_refusal("rank 2 has no axis -3", [&] { reduction_scratch_bytes(view, -3); });
  check_refusal("axis 1 is given twice", [&] { statistics(view, {1, -1}, {.mean = output()}); });
  check_refusal("there are more than 8", [&] { reduced_layout(view.layout, {0, 1, 2, 3, 4, 5, 6, 7, 8}); });
  check_refusal("no address", [&] { argmin({nullptr, view.dtype, view.layout}, 1, {indices}); });
  check_refusal("is empty", [&] { argmin({nullptr, view.dtype, Layout::row_major({2, 0})}, 1, {indices}); });
  check_refusal("the correction", [&] { statistics(view, 1, {.std = output(), .correction = kNan}); });
  check_refusal("into 0 shards", [&] { merge_statistics({}, {.mean = output()}); });
}

TEST_CASE_METHOD(Example, "Reductions name a bad output and write nothing", "[reduce]") {
  MutableView elsewhere = output();
  elsewhere.device = cuda_device(3);
  const MutableView in_place{input.data(), DType::float32, Layout::row_major({2})};
  check_refusal("none is given", [&] { argmax(view, 1, {}); });
  check_refusal("none is given", [&] { statistics(view, 1, {}); });
  check_refusal("it has 2 elements, and the result has 3", [&] { argmax(view, 0, {indices}); });
  check_refusal("it is float64, and the input is float32", [&] { argmax(view, 1, {indices, output()}); });
  check_refusal("the mean: its shape is [2], and the result's is [3]",
                [&] { statistics(view, 0, {.mean = output()}); });
  check_refusal("not row-major", [&] { statistics(view, 1, {.min = output({1, {2}, {2}})}); });
  check_refusal("must be float64 or float32",
                [&] { statistics(view, 1, {.max = output({1, {2}, {1}}, DType::float16)}); });
  check_refusal("CUDA device 3", [&] { statistics(view, 1, {.std = elsewhere}); });
  check_refusal("the std: it overlaps the mean",
                [&] { statistics(view, 1, {.mean = output(), .std = output()}); });
  check_refusal("it overlaps the input", [&] { argmax(view, 1, {indices, in_place}); });
  CHECK(indices == std::array<std::int64_t, 2>{-1, -1});
  CHECK(room == std::array<double, 4>{});
}

TEST_CASE_METHOD(Example, "An output may keep the reduced axes, and values need no indices", "[reduce]") {
  statistics(view, 1, {.mean = output(Layout::row_major({2, 1}))});
  CHECK(room == std::array<double, 4>{3, 5, 0, 0});
  float least = 0;
  argmin(view, kAllAxes, {.values = MutableView{&least, DType::float32}});
  CHECK(least == 1);
}

TEST_CASE("A reduction refuses unfit scratch memory - Gpu", "[reduce][gpu]") {
  const auto gpu = gpu_platform();
  if (!gpu) SKIP("no GPU");
  const auto input = gpu->allocate(1 << 20);
  const auto index = allocate<std::int64_t>(*gpu, 1);
  const TensorView view{input.data(), DType::float16, Layout::row_major({1 << 19}), gpu->device()};
  check_refusal("the scratch memory: it has 0 bytes", [&] { argmax(view, 0, {index}); });
  check_refusal("the scratch memory: it overlaps the input",
                [&] { argmax(view, 0, {index}, {.scratch = input}); });
}

PLATFORM_TEST("The C API searches and merges statistics", "[reduce]") {
  const monitor_device where{platform.device().is_cuda() ? MONITOR_CUDA : MONITOR_HOST, 0};
  constexpr std::array<std::int64_t, 2> kShape{2, 40000};
  std::vector<float> values(80000, 2);
  values[39999] = 1;
  values[40007] = 3;
  const void* input = place(platform, {values.data(), DType::float32, Layout::row_major(kShape)}).data;
  const monitor_view view{input, where, MONITOR_FLOAT32, 2, kShape.data()};
  constexpr std::int64_t kLast = -1;
  const monitor_axes rows{&kLast, 1};
  std::size_t for_rows = 0;
  std::size_t for_all = 0;
  REQUIRE(monitor_reduction_scratch_bytes(&view, &rows, &for_rows) == MONITOR_OK);
  REQUIRE(monitor_reduction_scratch_bytes(&view, nullptr, &for_all) == MONITOR_OK);
  const auto scratch = platform.allocate(std::max(for_rows, for_all));
  const monitor_context context{sizeof(context), platform.stream(), scratch.data(), scratch.size()};

  const auto indices = allocate<std::int64_t>(platform, 2);
  const auto found = allocate<float>(platform, 2);
  const monitor_mutable_view two{found.data(), where, MONITOR_FLOAT32, 1, kShape.data()};
  REQUIRE(monitor_argmin(&view, &rows, indices.data(), &two, &context) == MONITOR_OK);
  CHECK(fetch(platform, indices) == std::vector<std::int64_t>{39999, 0});
  CHECK(fetch(platform, found) == std::vector<float>{1, 2});
  REQUIRE(monitor_argmax(&view, nullptr, indices.data(), nullptr, &context) == MONITOR_OK);
  CHECK(platform.get(indices.data()) == 40007);

  // Each row is a shard.
  const monitor_statistics_outputs of_rows{
      .size = sizeof(of_rows),
      .max = &two,
      .partials = allocate<monitor_statistics_partial>(platform, 2).data()};
  REQUIRE(monitor_statistics(&view, &rows, &of_rows, &context) == MONITOR_OK);
  CHECK(fetch(platform, found) == std::vector<float>{2, 3});
  const monitor_mutable_view one{found.data(), where, MONITOR_FLOAT32};
  const monitor_statistics_outputs of_all{.size = sizeof(of_all), .variance = &one, .correction = 1};
  REQUIRE(monitor_merge_statistics(of_rows.partials, 2, 1, where, &of_all, &context) == MONITOR_OK);
  CHECK(is_near(platform.get(found.data()), 2.0 / 79999, 1e-5));

  CHECK(monitor_statistics(&view, &rows, &of_all, &context) == MONITOR_ERROR_ARGUMENT);
  CHECK_THAT(monitor_last_error(),
             ContainsSubstring("the variance: its shape is [], and the result's is [2]"));
  CHECK(monitor_argmax(&view, &rows, nullptr, nullptr, &context) == MONITOR_ERROR_ARGUMENT);
  CHECK(monitor_statistics(&view, &rows, nullptr, &context) == MONITOR_ERROR_ARGUMENT);
}

}  // namespace
}  // namespace monitor::test
