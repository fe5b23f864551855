// The search for damaged rows and channels, against sums over every element in long double.
#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "kernels/core/damage_search.hpp"
#include "kernels/cpu/damage.hpp"
#include "kernels/cpu/scan.hpp"
#include "tests/kernels/batch.hpp"
#include "tests/kernels/platform.hpp"
#include "tests/kernels/reference.hpp"

#if MONITOR_WITH_CUDA
#include "kernels/cuda/damage.hpp"
#include "kernels/cuda/scanner.hpp"
#endif

namespace monitor::test {
namespace {

using namespace kernels;
using Found = std::vector<TensorDamage>;
using Shape = std::vector<std::int64_t>;

// The steps of one run.
class Steps {
 public:
  explicit Steps(Platform& platform) : platform_(platform) {}

  Found search(const Batch& batch) {
    std::vector<ScanInput> inputs;
    for (const TensorView& view : platform_.place(batch.memory(), batch.views())) inputs.push_back({view});
    const auto room = platform_.allocate(max_output_bytes(inputs) + kMaxDamageBytes);
    const std::size_t bytes = scan(inputs, room.first(max_output_bytes(inputs)));
    std::vector<std::byte> output = platform_.read(room);
    Found found(bytes / sizeof(TensorDamage));
    std::copy_n(output.data() + ScanOutput(output.data(), 0).header().used_bytes, bytes,
                reinterpret_cast<std::byte*>(found.data()));
    return found;
  }

 private:
  std::size_t scan(std::span<const ScanInput> inputs, std::span<std::byte> output) {
#if MONITOR_WITH_CUDA
    if (gpu_) {
      auto& [scanner, finder] = *gpu_;
      scanner.set_inputs(inputs);
      finder.set_inputs(inputs);
      scanner.prepare(platform_.stream());
      finder.prepare(platform_.stream());
      const cuda::ScanTarget target{output.data(), output.size(), nullptr, finder.screen_with_alarm()};
      scanner.launch(target, platform_.stream());
      cuda::check(cudaStreamSynchronize(platform_.stream()), "scan");
      return finder.search(target, platform_.stream());
    }
#endif
    scanner_.scan(inputs, output);
    return finder_.find(inputs, output);
  }

  Platform& platform_;
  cpu::Scanner scanner_;
  cpu::DamageFinder finder_;
#if MONITOR_WITH_CUDA
  using OnGpu = std::pair<cuda::Scanner, cuda::DamageFinder>;
  std::unique_ptr<OnGpu> gpu_ = platform_.device().is_cuda() ? std::make_unique<OnGpu>() : nullptr;
#endif
};

std::vector<long double> true_weights(const TensorView& view, const AxisDamage& axis, bool non_finite) {
  const auto& shape = view.layout.shape;
  const std::int64_t inner = std::accumulate(shape.begin() + axis.axis + 1, shape.begin() + view.layout.rank,
                                             std::int64_t{1}, std::multiplies());
  std::vector<long double> weights(((shape[axis.axis] - 1) >> axis.shift) + 1);
  std::int64_t index = 0;
  for (const long double value : values_of(view)) {
    weights[index++ / inner % shape[axis.axis] >> axis.shift] +=
        non_finite ? (std::isfinite(value) ? 0 : 1) : value * value;
  }
  return weights;
}

void check_axis(const TensorView& view, const AxisDamage& axis, bool non_finite) {
  CAPTURE(axis.axis);
  const std::vector<long double> weights = true_weights(view, axis, non_finite);
  const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
  std::vector<std::uint32_t> order;
  for (std::uint32_t slice = 0; slice < weights.size(); ++slice) {
    if (weights[slice] > 0) order.push_back(slice);
  }
  const SliceTally& found = axis.slices;
  if (non_finite) {
    CHECK((found.total == total && found.affected == order.size()));
    CHECK((found.first == order.front() && found.last == order.back()));
  }
  std::ranges::stable_sort(order, std::greater{}, [&](std::uint32_t slice) { return weights[slice]; });
  for (std::size_t rank = 0; rank < std::min<std::size_t>(order.size(), kWorstSlices); ++rank) {
    const Slice& slice = found.worst[rank];
    if (non_finite) CHECK(slice.index == order[rank]);
    const long double share = static_cast<long double>(slice.weight) / found.total;
    CHECK(std::abs(share - weights[order[rank]] / total) < 1e-9);
    CHECK(std::abs(share - weights.at(slice.index) / total) < 1e-9);
  }
}

void check_found(const Found& found, const Batch& batch) {
  for (const TensorDamage& damage : found) {
    CAPTURE(damage.place);
    for (const AxisDamage& axis : std::span(damage.axes).first(damage.axis_count)) {
      check_axis(batch.views().at(damage.place), axis, damage.non_finite_count > 0);
    }
  }
}

std::vector<std::uint32_t> places_of(const Found& found) {
  std::vector<std::uint32_t> places(found.size());
  std::ranges::transform(found, places.begin(), &TensorDamage::place);
  return places;
}

const std::vector<Shape> kShapes{{1000},      {300, 70},     {3, 5000},      {4000, 2},
                                 {1, 40, 50}, {16, 8, 3, 3}, {64, 33, 1, 1}, {5, 4, 3, 20, 7}};

// Each shape once. `loudness` multiplies all, and every 37th element becomes `odd` times its value.
Batch batch_of(DType dtype, std::uint64_t seed, double loudness, double odd) {
  Batch batch;
  for (const Shape& shape : kShapes) {
    const Layout layout = random_layout(shape, seed++);
    Values values = normal_values(layout.count(), seed, 0, loudness);
    for (std::size_t index = 0; index < values.size() / 2; index += 37) values[index] *= odd;
    batch.add(dtype, values, layout, static_cast<int>(seed % 3));
  }
  return batch;
}

PLATFORM_TEST("non-finite elements are counted along each axis, in any dtype and layout", "[damage]") {
  Steps steps(platform);
  std::size_t searched = 0;
  for (const DType dtype : kDTypes) {
    CAPTURE(name_of(dtype));
    const Batch batch = batch_of(dtype, 10 * static_cast<std::uint64_t>(dtype), 1, kInf);
    const Found found = steps.search(batch);
    check_found(found, batch);
    searched += found.size();
  }
  CHECK(searched >= 40);  // a layout that repeats one element is whole or wholly damaged
}

PLATFORM_TEST("a tensor past its limit has its squared norm shared out along each axis", "[damage]") {
  for (const DType dtype : kDTypes) {
    CAPTURE(name_of(dtype));
    Steps steps(platform);
    const std::uint64_t seed = 100 + 10 * static_cast<std::uint64_t>(dtype);
    const double quiet = dtype == DType::float64 ? 1e-100 : dtype == DType::float32 ? 1e30 : 0.5;
    CHECK(steps.search(batch_of(dtype, seed, quiet, 1)).empty());
    CHECK(steps.search(batch_of(dtype, seed, 2 * quiet, 1)).empty());
    const Batch loud = batch_of(dtype, seed, 16 * quiet, 8);
    const Found found = steps.search(loud);
    CHECK(found.size() == kShapes.size());
    check_found(found, loud);
  }
}

PLATFORM_TEST("a spike does not hide the next, and a lasting rise is searched for a few steps", "[damage]") {
  Steps steps(platform);
  std::string searched;
  for (const double level : {0, 1, 1, 50, 1, 5, 0, 1, 10, 10, 10, 10, 10, 10, 10}) {
    searched += steps.search(Batch().add(DType::float32, Values(6, level))).empty() ? '.' : 'X';
  }
  CHECK(searched == "...X.X..XXXX...");
  CHECK(steps.search(Batch().add(DType::float32, Values(7, 1e6))).empty());  // another tensor in its place
}

PLATFORM_TEST("of 300 damaged tensors, the eight with the least part damaged are searched", "[damage]") {
  Steps steps(platform);
  Batch partly;
  Batch wholly;
  for (int place = 0; place < 300; ++place) {
    Values values(1024, 1);
    std::fill_n(values.begin(), 1 + (place + 100) % 300 / 2, kNan);
    partly.add(DType::bfloat16, values, Layout::row_major({32, 32}));
    wholly.add(DType::bfloat16, Values(1024, kNan), Layout::row_major({32, 32}));
  }
  const Found found = steps.search(partly);
  CHECK(places_of(found) == std::vector<std::uint32_t>{200, 201, 202, 203, 204, 205, 206, 207});
  check_found(found, partly);
  CHECK(steps.search(wholly).empty());
  CHECK(steps.search(partly) == found);
}

PLATFORM_TEST("very long axes are searched in bands, as far as the cells reach", "[damage]") {
  Values values(600'001, 1);
  values[7] = values[600'000] = kNan;
  Batch batch;
  for (int copy = 0; copy < 4; ++copy) batch.add(DType::float16, values);
  batch.add(DType::float16, {1, kNan, 1});
  const Found found = Steps(platform).search(batch);
  REQUIRE(places_of(found) == std::vector<std::uint32_t>{0, 1, 2, 4});
  CHECK(found[0].axes[0].shift == 2);
  check_found(found, batch);
}

TEST_CASE("a GPU's pieces cover each element once", "[damage]") {
  const Batch batch = batch_of(DType::float32, 7, 1, kNan);
  for (const TensorView& view : batch.views()) {
    StepSearch step{};
    step.admit(0, {view.layout.count(), 1}, Outline::of(view.layout));
    const TensorSearch& tensor = step.tensors[0];
    const IndexedWalk walk = indexed_walk(view.layout);
    for (const AxisSearch& axis : std::span(tensor.axes).first(tensor.axis_count)) {
      const Pieces pieces(tensor, axis);
      std::vector<long double> weights(axis.length);
      for (std::uint32_t piece = 0; piece < pieces.count(); ++piece) {
        weights.at(pieces.cell_of(piece) - axis.first_cell) +=
            pieces.weight_of<DType::float32>(piece, view.data, view.layout.is_contiguous() ? nullptr : &walk);
      }
      CHECK((weights == true_weights(view, {axis.axis}, true)));
    }
  }
}

}  // namespace
}  // namespace monitor::test
