// has_nan, has_nan_or_inf, unscale and to_master_gradients.
#include <algorithm>
#include <cmath>

#include <monitor/kernels.h>

#include "kernels/api/checks.hpp"
#include "tests/kernels/assign_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Answers = std::array<float, 2>;  // of has_nan and has_nan_or_inf

constexpr Answers kFinite{0, 0};
constexpr Answers kInfinite{0, 1};
constexpr Answers kNotANumber{1, 1};

Answers ask(Platform& platform, const Flag& flag, std::span<const TensorView> tensors) {
  has_nan(tensors, flag, platform.context());
  const float nan = platform.get(flag.address);
  platform.set(flag.address, 0.5F);
  has_nan_or_inf(tensors, flag, platform.context());
  return {nan, platform.get(flag.address)};
}

Answers answers_for(const Values& values) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kNotANumber;
  return std::ranges::any_of(values, [](double value) { return std::isinf(value); }) ? kInfinite : kFinite;
}

void poke(Platform& platform, const MutableView& tensor, std::uint64_t index, std::uint64_t bits) {
  const int size = size_of(tensor.dtype);
  platform.copy(static_cast<std::byte*>(tensor.data) + tensor.layout.offset_of(index) * size, &bits, size);
}

PLATFORM_TEST("the checks tell finite values, infinities and NaNs apart by their bits", "[checks]") {
  const Flag flag = new_flag(platform);
  for (const DType dtype : kDTypes) {
    const Range range = range_of(dtype);
    const std::uint64_t sign = encode(-0.0, dtype);
    const std::uint64_t largest = encode(range.largest, dtype);
    const Placed placed(platform, Batch().add(dtype, Values(70, -range.largest)));
    for (const std::uint64_t magnitude : {std::uint64_t{0}, std::uint64_t{1}, largest, largest + 1,
                                          std::min(largest + 2, sign - 1), sign - 1}) {
      for (const std::uint64_t bits : {magnitude, magnitude | sign}) {
        CAPTURE(name_of(dtype), bits);
        poke(platform, placed.writable()[0], 21, bits);
        CHECK(ask(platform, flag, placed.readable()) == answers_for({decode(bits, dtype)}));
      }
    }
  }
}

PLATFORM_TEST("the checks see each element and nothing beside it, at any length and alignment", "[checks]") {
  const Flag flag = new_flag(platform);
  for (const DType dtype : kDTypes) {
    for (const std::int64_t count : {1, 5, 37, 4099, 70001}) {
      for (const int misalignment : {0, 1, 3}) {
        CAPTURE(name_of(dtype), count, misalignment);
        const Placed placed(platform, Batch().add(dtype, Values(count, 1), misalignment));
        CHECK(ask(platform, flag, placed.readable()) == kFinite);
        for (const std::int64_t index : {0L, 2L, 14L, 126L, count / 2, count - 9, count - 2, count - 1}) {
          if (index < 0 || index >= count) continue;
          CAPTURE(index);
          poke(platform, placed.writable()[0], index, encode(kNan, dtype));
          CHECK(ask(platform, flag, placed.readable()) == kNotANumber);
          poke(platform, placed.writable()[0], index, 0);
        }
      }
    }
  }
}

PLATFORM_TEST("the checks find one NaN in any layout, and none in its gaps", "[checks]") {
  const Flag flag = new_flag(platform);
  const std::vector<std::vector<std::int64_t>> shapes{
      {}, {1500}, {70, 600}, {33, 3, 45}, {2, 3, 2, 2, 5, 2, 2, 3}};
  std::mt19937_64 engine(1);
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    CAPTURE(seed);
    const DType dtype = kDTypes[seed % kDTypes.size()];
    const Layout layout = random_layout(shapes[seed % shapes.size()], seed);
    const Placed placed(platform,
                        Batch().add(dtype, Values(layout.count(), 1), layout, static_cast<int>(seed % 4)));
    CHECK(ask(platform, flag, placed.readable()) == kFinite);
    for (const std::uint64_t index : {0UL, engine() % layout.count(), layout.count() - 1}) {
      poke(platform, placed.writable()[0], index, encode(kNan, dtype));
      CHECK(ask(platform, flag, placed.readable()) == kNotANumber);
      poke(platform, placed.writable()[0], index, 0);
    }
  }
}

PLATFORM_TEST("an empty list, and a list of empty tensors, clear the flag", "[checks]") {
  const Placed placed(platform,
                      Batch().add(DType::float32, {}).add(DType::float16, {}, Layout::row_major({3, 0})));
  CHECK(ask(platform, new_flag(platform), {}) == kFinite);
  CHECK(ask(platform, new_flag(platform), placed.readable()) == kFinite);
  for (const std::vector<MutableView>& list : {placed.writable(), {}}) {
    const Flag flag = new_flag(platform);
    unscale(list, kNan, flag, platform.context());
    CHECK(platform.get(flag.address) == 0);
  }
}

PLATFORM_TEST("5,000 tiny tensors of mixed dtypes are all checked and scaled", "[checks]") {
  Batch batch;
  for (int tensor = 0; tensor < 5000; ++tensor)
    batch.add(kDTypes[tensor % kDTypes.size()], normal_values(16, tensor));
  Placed placed(platform, batch);
  const Flag flag = new_flag(platform);
  unscale(placed.writable(), 0.75, flag, platform.context());
  for (int tensor = 0; tensor < 5000; ++tensor) placed.expect_scaled(tensor, tensor, 0.75);
  placed.check();
  CHECK(platform.get(flag.address) == 0);
  for (const int tensor : {0, 894, 895, 896, 2500, 4999}) {
    const MutableView view = placed.writable()[tensor];
    poke(platform, view, 15, encode(kNan, view.dtype));
    CHECK(ask(platform, flag, placed.readable()) == kNotANumber);
    poke(platform, view, 15, 0);
  }
  CHECK(ask(platform, flag, placed.readable()) == kFinite);
}

PLATFORM_TEST("random lists are checked and unscaled as the reference says", "[checks]") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Placed placed(platform, random_batch(seed));
    const std::vector<TensorView> tensors = placed.readable();
    const Flag flag = new_flag(platform);
    const float factor = std::array{0x1p-16F, 0.3F, -7.7F}[seed % 3];
    Answers right = kFinite;
    bool overflows = false;
    for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      const Answers own = answers_for(placed.expected(tensor));
      CHECK(ask(platform, flag, {&tensors[tensor], 1}) == own);
      right = std::max(right, own);
      overflows |= placed.expect_scaled(tensor, tensor, factor);
    }
    CHECK(ask(platform, flag, tensors) == right);
    unscale(placed.writable(), Scalar::at(platform.put(factor), platform.device()), flag, platform.context());
    placed.check();
    CHECK(platform.get(flag.address) == static_cast<float>(overflows));
  }
}

PLATFORM_TEST("unscaling rounds every narrow value correctly", "[checks]") {
  for (const double factor : {1.0, 0.5, 1.5, 1.0 / 3, 0x1.08p0, 0x1p-9, 300.0}) {
    CAPTURE(factor);
    Placed placed(platform, every_narrow_value());
    unscale(placed.writable(), factor, new_flag(platform), platform.context());
    for (std::size_t tensor = 0; tensor < 4; ++tensor) placed.expect_scaled(tensor, tensor, factor);
    placed.check();
  }
}

PLATFORM_TEST("unscaling flags an overflow of its own making, and a factor that is not finite", "[checks]") {
  for (const DType dtype : kDTypes) {
    for (const double factor : {1.0, 2.0, kInf, kNan}) {
      for (const std::size_t index : {100, 1030}) {  // in a whole tile, and in a ragged one
        CAPTURE(name_of(dtype), factor, index);
        Values values(1040, 0);
        values[index] = -range_of(dtype).largest;
        const Flag flag = new_flag(platform);
        unscale(Placed(platform, Batch().add(dtype, values)).writable(), factor, flag, platform.context());
        CHECK(platform.get(flag.address) == (factor == 1 ? 0 : 1));
      }
    }
  }
}

PLATFORM_TEST("a master gradient is rounded once, and flagged from the tie past the largest value",
              "[checks]") {
  for (const DType from : {DType::float32, DType::float64}) {
    for (const DType to : kDTypes) {
      if (size_of(to) >= size_of(from)) continue;
      const Range range = range_of(to);
      const double top_step = range.largest - decode(encode(range.largest, to) - 1, to);
      for (const double tie : {range.largest + top_step / 2, 1 + range.epsilon / 2, 1 + 1.5 * range.epsilon,
                               range.smallest / 2}) {
        for (const int nudge : {-1, 0, 1}) {
          CAPTURE(name_of(from), name_of(to), tie, nudge);
          const Values values(515, decode(encode(tie, from) + nudge, from));
          Placed placed(platform, Batch().add(from, values).add(to, Values(values.size())));
          const Flag flag = new_flag(platform);
          to_master_gradients(placed.readable(0, 2), placed.writable(1, 2), {.flag = flag},
                              platform.context());
          CHECK(platform.get(flag.address) == static_cast<float>(placed.expect(1, values)));
          placed.check();
        }
      }
    }
  }
}

PLATFORM_TEST("master gradients are unscaled and clipped by a verdict, in a graph too", "[checks]") {
  const Values values = normal_values(3000, 1, 0, 100);
  Placed placed(platform,
                Batch().add(DType::float32, values).add(DType::float16, values).add(DType::float32, values));
  auto* verdict = platform.put(monitor_verdict{});
  const Flag flag = new_flag(platform);
  const auto replay = platform.capture([&] {
    const std::vector<TensorView> gradients{placed.readable()[0],
                                            placed.readable()[1]};  // the first is its own master
    to_master_gradients(gradients, placed.writable(0, 2),
                        {.loss_scale = Scalar::at(&verdict->loss_scale, platform.device()),
                         .clipping = {{Scalar::at(&verdict->grad_norm, platform.device()), 2}},
                         .flag = flag},
                        platform.context());
  });
  struct Case {
    double norm;
    float scale;
    double factor;
  };
  for (const auto [norm, scale, factor] : {Case{1.5, 65536, 0x1p-16},
                                           {0, 0, kInf},
                                           {7, 4, 2 / (7 + 1e-6) / 4},
                                           {kNan, 8, 0.125},
                                           {1e39, 0x1p-40F, 0x1p41 / 1e39}}) {
    CAPTURE(norm, scale);
    platform.set(verdict, {.grad_norm = norm, .loss_scale = scale});
    platform.copy(placed.writable()[0].data, std::vector<float>(values.begin(), values.end()).data(),
                  4 * values.size());
    placed.expect(0, values);
    replay();
    placed.expect_scaled(0, 0, factor);
    CHECK(platform.get(flag.address) == static_cast<float>(placed.expect_scaled(2, 1, factor)));
    placed.check();
  }
}

PLATFORM_TEST("a captured check answers anew at each replay", "[checks]") {
  const Placed placed(platform, Batch().add(DType::bfloat16, Values(100, 1)));
  const Flag flag = new_flag(platform);
  const auto replay = platform.capture([&] { has_nan_or_inf(placed.readable(), flag, platform.context()); });
  for (const double value : {1.0, kInf, 1.0}) {
    poke(platform, placed.writable()[0], 50, encode(value, DType::bfloat16));
    replay();
    CHECK(platform.get(flag.address) == (value == 1 ? 0 : 1));
  }
}

PLATFORM_TEST("the C API checks, unscales and makes master gradients", "[checks]") {
  Placed placed(platform, Batch().add(DType::float16, {8, kInf, 16}).add(DType::float32, {0, 0, 0}));
  const monitor_device device{platform.device().is_cuda() ? MONITOR_CUDA : MONITOR_HOST, 0};
  const monitor_context context{.size = sizeof(context), .stream = platform.stream()};
  const monitor_flag flag{new_flag(platform).address, device};
  const std::int64_t three = 3;
  const std::int64_t two = 2;
  const monitor_view gradient{placed.writable()[0].data, device, MONITOR_FLOAT16, 1, &three, nullptr};
  const monitor_mutable_view ends{placed.writable()[0].data, device, MONITOR_FLOAT16, 1, &two, &two};
  const monitor_mutable_view master{placed.writable()[1].data, device, MONITOR_FLOAT32, 1, &three, nullptr};

  REQUIRE(monitor_has_nan(&gradient, 1, flag, &context) == MONITOR_OK);
  CHECK(platform.get(flag.address) == 0);
  REQUIRE(monitor_has_nan_or_inf(&gradient, 1, flag, &context) == MONITOR_OK);
  CHECK(platform.get(flag.address) == 1);
  REQUIRE(monitor_unscale(&ends, 1, {MONITOR_VALUE_FLOAT32_AT, 0, platform.put(0.5F)}, flag, &context) ==
          MONITOR_OK);
  CHECK(platform.get(flag.address) == 0);
  monitor_master_options options{.size = sizeof(options),
                                 .loss_scale = {MONITOR_VALUE_NUMBER, 2},
                                 .grad_norm = {MONITOR_VALUE_FLOAT64_AT, 0, platform.put(4000.0)},
                                 .max_norm = {MONITOR_VALUE_NUMBER, 1000},
                                 .flag = flag};
  REQUIRE(monitor_to_master_gradients(&gradient, &master, 1, &options, &context) == MONITOR_OK);
  CHECK(platform.get(flag.address) == 1);

  options.grad_norm = {};
  CHECK(monitor_to_master_gradients(&gradient, &master, 1, &options, &context) == MONITOR_ERROR_ARGUMENT);
  CHECK(std::string(monitor_last_error()) == "grad_norm: it is not given");
  CHECK(monitor_unscale(&ends, 1, {}, flag, &context) == MONITOR_ERROR_ARGUMENT);
  CHECK(monitor_has_nan(nullptr, 1, flag, &context) == MONITOR_ERROR_ARGUMENT);
  placed.expect(0, {4, kInf, 8});
  placed.expect(1, {0.5, kInf, 1});
  placed.check();
}

PLATFORM_TEST("the element after 2^32 is checked and scaled", "[checks][large]") {
  constexpr std::int64_t kCount = (std::int64_t{1} << 32) + 1;
  constexpr DType kType = DType::float8_e5m2;
  auto* bytes = reinterpret_cast<std::uint8_t*>(platform.allocate(kCount).data());
  const Flag flag = new_flag(platform);
  const Layout far_apart{2, {2, 3}, {kCount - 5, 2}};
  for (const Layout& layout : {Layout::row_major({kCount}), far_apart}) {
    const MutableView tensor{bytes, kType, layout, platform.device()};
    const std::array<TensorView, 1> list{tensor};
    poke(platform, tensor, layout.count() - 1, encode(3, kType));
    unscale({&tensor, 1}, 4, flag, platform.context());
    CHECK(decode(platform.get(bytes + kCount - 1), kType) == 12);
    CHECK(ask(platform, flag, list) == kFinite);
    poke(platform, tensor, layout.count() - 1, encode(kNan, kType));
    CHECK(ask(platform, flag, list) == kNotANumber);
  }
}

}  // namespace
}  // namespace monitor::test
