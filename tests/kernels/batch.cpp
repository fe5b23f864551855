#include "tests/kernels/batch.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/kernels/reference.hpp"

namespace monitor::test {
namespace {

using kernels::DType;
using kernels::Layout;

void store(double value, DType dtype, std::byte* where) {
  const std::uint64_t bits = encode(value, dtype);
  std::memcpy(where, &bits, size_of(dtype));
}

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine(seed) {}

  int below(int limit) { return static_cast<int>(engine() % limit); }
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(engine); }
  double log_between(double low, double high) { return std::exp(between(std::log(low), std::log(high))); }

  std::mt19937_64 engine;
};

Layout random_layout(Dice& dice, std::span<const std::int64_t> shape) {
  Layout layout = Layout::row_major(shape);
  if (dice.below(2) == 0) return layout;
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::shuffle(axes, dice.engine);
  std::int64_t reach = 1;
  for (const int axis : axes) {
    const int step = std::array{1, 1, 1, -1, 2, 0}[dice.below(6)];
    layout.strides[axis] = reach * step;
    if (step != 0) reach = reach * shape[axis] * std::abs(step) + dice.below(2);
  }
  return layout;
}

Layout random_layout(Dice& dice) {
  std::vector<std::int64_t> shape(dice.below(5));
  for (std::int64_t& length : shape) {
    length = std::lround(dice.log_between(0.45, std::pow(5e5, 1.0 / static_cast<double>(shape.size()))));
  }
  return random_layout(dice, shape);
}

Values random_values(Dice& dice, DType dtype, std::size_t count) {
  const Range range = range_of(dtype);
  // Most of float64's range lies beyond the bins, so half of its tensors keep to float32's.
  const Range usual = dtype == DType::float64 && dice.below(2) == 0 ? range_of(DType::float32) : range;
  const double deviation = dice.log_between(usual.smallest, usual.largest / 8);
  const double mean = dice.below(3) == 0 ? deviation * dice.log_between(1, 4 / range.epsilon) : 0;
  Values values = normal_values(count, dice.engine(), std::min(mean, range.largest / 4), deviation);
  if (dice.below(4) == 0) {
    for (double& value : values) value *= dice.log_between(1e-12, 1);
  }
  if (dice.below(6) == 0) std::ranges::sort(values);
  for (const double special : {0.0, -0.0, kNan, kInf, -kInf, range.largest, -range.smallest}) {
    if (dice.below(6) != 0) continue;
    const double share = dice.log_between(1e-4, 2);
    for (double& value : values) value = dice.between(0, 1) < share ? special : value;
  }
  return values;
}

}  // namespace

Range range_of(DType dtype) {
  return {decode(1, dtype), decode(encode(kInf, dtype) - 1, dtype), decode(encode(1, dtype) + 1, dtype) - 1};
}

Values normal_values(std::size_t count, std::uint64_t seed, double mean, double deviation) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal(mean, deviation);
  Values values(count);
  for (double& value : values) value = normal(engine);
  return values;
}

Batch& Batch::add(DType dtype, const Values& values, int misalignment) {
  return add(dtype, values, {.rank = 1, .shape = {std::ssize(values)}, .strides = {1}}, misalignment);
}

Batch& Batch::add(DType dtype, const Values& values, const Layout& layout, int misalignment) {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for_each_offset(layout, [&](std::int64_t offset) {
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset);
  });
  const std::int64_t size = size_of(dtype);
  const std::int64_t start = std::ssize(memory()) + 256 + (misalignment - lowest) * size;
  lines_.resize((start + highest * size) / 256 + 2);
  std::byte* first = std::as_writable_bytes(std::span(lines_)).data() + start;
  std::size_t index = 0;
  for_each_offset(layout,
                  [&](std::int64_t offset) { store(values.at(index++), dtype, first + offset * size); });
  inputs_.push_back({{nullptr, dtype, layout}});
  starts_.push_back(start);
  return *this;
}

Batch& Batch::leave_last_out_of_totals() {
  inputs_.back().in_totals = false;
  return *this;
}

std::vector<kernels::ScanInput> Batch::inputs() const {
  std::vector<kernels::ScanInput> inputs = inputs_;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].view.layout.count() > 0) inputs[i].view.data = memory().data() + starts_[i];
  }
  return inputs;
}

std::vector<kernels::TensorView> Batch::views() const {
  std::vector<kernels::TensorView> views(inputs_.size());
  std::ranges::transform(inputs(), views.begin(), &kernels::ScanInput::view);
  return views;
}

Layout random_layout(std::span<const std::int64_t> shape, std::uint64_t seed) {
  Dice dice(seed);
  return random_layout(dice, shape);
}

Batch random_batch(std::uint64_t seed) {
  Dice dice(seed);
  Batch batch;
  for (int left = 1 + dice.below(12); left > 0; --left) {
    const DType dtype = kernels::kDTypes[dice.below(kernels::kDTypes.size())];
    const Layout layout = random_layout(dice);
    const Values values = random_values(dice, dtype, layout.count());
    batch.add(dtype, values, layout, dice.below(16));
    if (dice.below(5) == 0) batch.leave_last_out_of_totals();
  }
  return batch;
}

Batch every_narrow_value() {
  Batch batch;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float8_e4m3, DType::float8_e5m2}) {
    Values values;
    for (int bits = 0; bits < 1 << 8 * size_of(dtype); ++bits) values.push_back(decode(bits, dtype));
    batch.add(dtype, values);
  }
  return batch;
}

}  // namespace monitor::test
