// What fused assignments compute.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "examples/adamw/adamw.hpp"
#include "kernels/api/assign.hpp"
#include "kernels/api/checks.hpp"
#include "tests/kernels/assign_check.hpp"
#include "tests/kernels/assign_operations.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Shape = std::vector<std::int64_t>;

// What assign_every_operation() should give. float64 holds more than twice float32's digits, so rounding its
// sum, product, quotient or root gives float32's own.
std::array<double, kOperationResults> every_operation(double a, double b, double limit, DType arithmetic) {
  const auto round = [&](double value) { return rounded(value, arithmetic); };
  const bool unordered = std::isnan(a) || std::isnan(b);
  const int order = unordered ? 32 : a < b ? 35 : a > b ? 44 : 26;
  const int logic = (a != 0 && b != 0 ? 1 : 0) + (a != 0 || b != 0 ? 2 : 0) + (a == 0 ? 4 : 0) +
                    (std::isnan(a) ? 8 : 0) + (std::isfinite(a) ? 16 : 0);
  return {round(round(a * b) - a),
          round(round(round(std::sqrt(std::abs(a))) / b) - round(limit)),
          order + 64.0 * logic,
          unordered ? kNan
          : a > 1   ? std::min(a, b)
                    : std::max(a, b),
          std::clamp(a, -round(limit), round(limit)),
          rounded(round(a * b), DType::float16),
          round(limit)};
}

Layout writable_layout(const Shape& shape, std::uint64_t seed) {
  for (;; seed += 1000) {
    const Layout layout = random_layout(shape, seed);
    if (std::ranges::count(std::span(layout.strides).first(layout.rank), 0) == 0) return layout;
  }
}

Layout in_order(const Shape& shape, const std::vector<int>& innermost_first) {
  Layout layout = Layout::row_major(shape);
  std::int64_t stride = 1;
  for (const int axis : innermost_first) layout.strides[axis] = std::exchange(stride, stride * shape[axis]);
  return layout;
}

PLATFORM_TEST("every operation gives the correctly rounded result, special values included", "[assign]") {
  Values samples = normal_values(24, 1, 0, 3);
  samples.insert(samples.end(), {0.0, -0.0, 1, kInf, -kInf, kNan, 1e-40, -3e38, 1e-310, 1e300});
  Values first;
  Values second;
  for (const double a : samples) {
    first.insert(first.end(), samples.size(), a);
    second.append_range(samples);
  }
  for (const DType dtype : kDTypes) {
    CAPTURE(name_of(dtype));
    const DType arithmetic = dtype == DType::float64 ? dtype : DType::float32;
    Batch batch;
    batch.add(dtype, first).add(DType::float32, second);
    for (int result = 0; result < kOperationResults; ++result) batch.add(arithmetic, first);
    Placed placed(platform, batch);
    assign_every_operation(placed.writable(2), placed.readable()[0], placed.readable()[1],
                           Scalar::at(platform.put(1.1), platform.device()), platform.context());
    const Values a = placed.expected(0);
    const Values b = placed.expected(1);
    for (int result = 0; result < kOperationResults; ++result) {
      Values right(a.size());
      for (std::size_t i = 0; i < a.size(); ++i)
        right[i] = every_operation(a[i], b[i], 1.1, arithmetic)[result];
      placed.expect(2 + result, right);
    }
    placed.check();
  }
}

void check_copies(Platform& platform, const Batch& sources_and_targets) {
  Placed placed(platform, sources_and_targets);
  to_master_gradients(placed.readable(0, 2), placed.writable(1, 2), {.loss_scale = 0.5}, platform.context());
  for (std::size_t source = 0; source < placed.readable().size(); source += 2)
    placed.expect_scaled(source + 1, source, 2);
  placed.check();
}

PLATFORM_TEST("a list is assigned between any dtypes, layouts and alignments", "[assign]") {
  const std::vector<Shape> shapes{{},
                                  {0},
                                  {4, 0, 2},
                                  {1},
                                  {2100},
                                  {70, 90},
                                  {5, 1100},
                                  {1100, 3},
                                  {1, 7, 1},
                                  {6, 40, 3, 3},
                                  {2, 3, 2, 2, 5, 2, 2, 3}};
  Batch batch;
  for (std::uint64_t seed = 0; seed < 36 * shapes.size(); ++seed) {
    const Shape& shape = shapes[seed % shapes.size()];
    const Layout from = random_layout(shape, 2 * seed);
    const Layout to = from.count() > 0 ? writable_layout(shape, 2 * seed + 1) : from;
    batch.add(kDTypes[seed % 6], normal_values(from.count(), seed, 0, 30), from,
              std::array{0, 0, 0, 1, 4}[seed % 5]);
    batch.add(kDTypes[seed / 6 % 6], Values(to.count()), to, seed % 7 == 0 ? 3 : 0);
  }
  check_copies(platform, batch);
}

PLATFORM_TEST("large transposed, channels_last and misaligned tensors are assigned both ways", "[assign]") {
  const std::vector<Layout> layouts{in_order({300, 257}, {0, 1}), in_order({2, 3, 99, 120}, {1, 3, 2, 0}),
                                    in_order({40, 64, 3, 3}, {1, 3, 2, 0}), in_order({2, 999, 2}, {0, 1, 2}),
                                    Layout{1, {70000}, {-1}}};
  for (const DType dtype : {DType::bfloat16, DType::float64}) {
    Batch batch;
    for (const Layout& layout : layouts) {
      const Values values = normal_values(layout.count(), 1);
      const Layout plain = Layout::row_major(std::span(layout.shape).first(layout.rank));
      for (const auto& [from, to] : {std::pair{layout, plain}, {plain, layout}, {layout, layout}}) {
        batch.add(dtype, values, from, 1).add(DType::float32, values, to, 5);
      }
    }
    check_copies(platform, batch);
  }
}

// Weights, means, squares and gradients for each of several parameters.
Batch optimizer_state(DType state, DType gradients) {
  Batch batch;
  std::uint64_t seed = 0;
  for (const Shape& shape : {Shape{1500}, Shape{33, 70}, Shape{3}, Shape{20, 6, 9}, Shape{150, 1000}}) {
    const std::size_t count = Layout::row_major(shape).count();
    const auto add = [&](DType dtype, double mean, double deviation) {
      ++seed;
      const Layout layout = shape[0] > 100 ? Layout::row_major(shape) : writable_layout(shape, seed);
      batch.add(dtype, normal_values(count, seed, mean, deviation), layout);
    };
    add(DType::float32, 0, 1);
    add(state, 0, 0.1);
    add(state, 0.01, 0.001);
    add(gradients, 0, 100);
  }
  return batch;
}

void step_adamw(const Placed& placed, const adamw::Settings& settings, const Context& context) {
  adamw::step({placed.writable(0, 4), placed.writable(1, 4), placed.writable(2, 4), placed.readable(3, 4)},
              settings, context);
}

PLATFORM_TEST("AdamW's last assignment reads what the first two have stored", "[assign]") {
  const adamw::Settings settings{.step = 3, .learning_rate = 0.5, .loss_scale = 1000};
  for (const DType state : {DType::float32, DType::bfloat16, DType::float64}) {
    CAPTURE(name_of(state));
    const Placed placed(platform, optimizer_state(state, DType::float16));
    step_adamw(placed, settings, platform.context());
    const long double rounding = range_of(state).epsilon / 2;
    const long double tolerance = state == DType::float64 ? 1e-15 : 5e-7;
    for (std::size_t first = 0; first < 20; first += 4) {
      const std::array old{placed.expected(first), placed.expected(first + 1), placed.expected(first + 2)};
      const std::array now{placed.actual(first), placed.actual(first + 1), placed.actual(first + 2)};
      const Values gradients = placed.expected(first + 3);
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        const long double g = gradients[i] / 1000.0L;
        const long double m = 0.9L * old[1][i] + 0.1L * g;
        const long double v = 0.999L * old[2][i] + 0.001L * g * g;
        const long double update = 0.5L * now[1][i] / 0.271L / (std::sqrt(now[2][i] / 0.002997001L) + 1e-8L);
        const bool right = std::abs(now[1][i] - m) <= rounding * std::abs(m) + tolerance &&
                           std::abs(now[2][i] - v) <= (rounding + tolerance) * v &&
                           std::abs(now[0][i] - (0.995L * old[0][i] - update)) <=
                               5e-7 * (std::abs(old[0][i]) + std::abs(update));
        wrong += right ? 0 : 1;
      }
      CHECK(wrong == 0);
    }
  }
}

PLATFORM_TEST("results have the same bits on every run, device and number of threads", "[assign]") {
  const Batch batch = optimizer_state(DType::float16, DType::float8_e4m3);
  const adamw::Settings settings{.loss_scale = 1000};
  const auto host = host_platform();
  Placed on_host(*host, batch);
  Placed placed(platform, batch);
  step_adamw(on_host, settings, {.threads = 1});
  step_adamw(placed, settings, {.stream = platform.stream(), .threads = 3});
  for (std::size_t tensor = 0; tensor < 20; ++tensor) placed.expect(tensor, on_host.actual(tensor));
  placed.check();
}

PLATFORM_TEST("a captured step is skipped by a flag on the device", "[assign]") {
  const Placed placed(platform, optimizer_state(DType::float32, DType::bfloat16));
  float* skip = platform.put(1.0F);
  const auto replay = platform.capture(
      [&] { step_adamw(placed, {.skip = Scalar::at(skip, platform.device())}, platform.context()); });
  replay();
  placed.check();
  platform.set(skip, 0.0F);
  replay();
  const bool moved = placed.actual(0) != placed.expected(0);
  CHECK(moved);
}

TEST_CASE("assignments take effect in order, under any name for a tensor", "[assign]") {
  const auto host = host_platform();
  Placed placed(*host,
                Batch().add(DType::float32, {1, 2}).add(DType::float32, {3, 4}).add(DType::bfloat16, {0, 0}));
  const std::vector<MutableView> all = placed.writable();
  const auto a = lazy(all[0]);
  const auto b = lazy(all[1]);
  const std::array<TensorView, 1> a_again{all[0]};
  evaluate(lazy_assign(all[2], a + 0.001), lazy_assign(a, b), lazy_assign(b, all[2]),
           lazy_assign(a, a + a_again));
  placed.expect(0, {6, 8});
  placed.expect(1, {1, 2});
  placed.expect(2, {1, 2});
  placed.check();
}

TEST_CASE("scalars combine in float64, and the caller's rounding mode does not matter", "[assign]") {
  const auto host = host_platform();
  Placed placed(*host, Batch().add(DType::float32, {1, 5}));
  const auto x = lazy(placed.writable()[0]);
  std::fesetround(FE_DOWNWARD);
  evaluate(lazy_assign(x, x / (lazy(0x3p200) / 0x1p200)));
  std::fesetround(FE_TONEAREST);
  placed.expect(0, {1.0 / 3, 5.0 / 3});
  placed.check();
}

}  // namespace
}  // namespace monitor::test
