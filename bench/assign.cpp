// The non-finite check, unscaling and fused assignment on the GPU, beside a plain read or copy of as many
// bytes.
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string_view>

#include "bench/gpu_data.hpp"
#include "bench/table.hpp"
#include "bench/timing.hpp"
#include "examples/adamw/adamw.hpp"
#include "kernels/api/checks.hpp"
#include "kernels/core/element.hpp"
#include "kernels/core/formatted.hpp"

namespace monitor::bench {
namespace {

using namespace kernels;
using cuda::check;

constexpr Device kGpu = cuda_device(0);

struct List {
  std::vector<MutableView> writable;
  std::vector<TensorView> readable;

  void add(const MutableView& view) {
    writable.push_back(view);
    readable.push_back(view);
  }
};

// Several copies of a set, which the turns rotate through.
class Copies {
 public:
  Copies(const GradientSet& set, std::size_t count) : bytes_(set.bytes()), lists_(count) {
    for (List& list : lists_) {
      memory_.push_back(make_gradients(set, memory_.size()));
      for (const auto& [view, in_totals, in_norm] : set.inputs(memory_.back().get())) {
        list.add({const_cast<void*>(view.data), view.dtype, view.layout, kGpu});
      }
    }
  }

  const List& operator[](int turn) const { return lists_[turn % lists_.size()]; }
  [[nodiscard]] std::span<std::byte> bytes(int turn) const {
    return {memory_[turn % lists_.size()].get(), bytes_};
  }

 private:
  std::size_t bytes_;
  std::vector<cuda::DeviceMemory> memory_;
  std::vector<List> lists_;
};

std::byte* address_of(const TensorView& view, std::uint64_t index) {
  return static_cast<std::byte*>(const_cast<void*>(view.data)) +
         view.layout.offset_of(index) * size_of(view.dtype);
}

double value_at(const TensorView& view, std::uint64_t index) {
  std::uint64_t bits = 0;
  check(cudaMemcpy(&bits, address_of(view, index), size_of(view.dtype), cudaMemcpyDefault), "the GPU failed");
  return with_dtype(view.dtype, [&](auto type) -> double { return Element<type()>::decode(bits); });
}

// Some elements of the first, middle and last tensor.
std::vector<double> sample(const List& list) {
  std::vector<double> values;
  for (const std::size_t place : {std::size_t{0}, list.readable.size() / 2, list.readable.size() - 1}) {
    const TensorView& view = list.readable[place];
    for (std::uint64_t part = 0; part <= 7; ++part)
      values.push_back(value_at(view, (view.layout.count() - 1) * part / 7));
  }
  return values;
}

void require(bool holds, const char* work) {
  if (!holds) throw std::runtime_error(std::string(work) + " gave a wrong result");
}

bool is_scaled(const std::vector<double>& after, const std::vector<double>& before, double factor) {
  return std::ranges::equal(
      after, before, [&](double a, double b) { return std::isnan(b) ? std::isnan(a) : a == b * factor; });
}

struct Timing {
  double device_ms;
  double host_us;
};

Timing time(const std::function<void(int)>& launch) {
  std::vector<double> host_us;
  const double device_ms = median_ms([&](int turn) {
    const auto started = std::chrono::steady_clock::now();
    launch(turn);
    host_us.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count());
  });
  return {device_ms, median(host_us)};
}

// Each function checks its result, then times it. The factors lie on the device.
class Works {
 public:
  using Lists = std::function<const List&(int turn)>;

  Works() {
    const std::array<float, 3> numbers{0, -1, 1024};
    check(cudaMemcpy(numbers_.get(), numbers.data(), sizeof(numbers), cudaMemcpyDefault), "cannot copy");
  }

  [[nodiscard]] Timing find(const Lists& lists) const {
    const auto launch = [&](int turn) { has_nan_or_inf(lists(turn).readable, flag()); };
    const TensorView& last = lists(0).readable.back();
    const std::uint64_t index = last.layout.count() - 1;
    if (std::isfinite(value_at(last, index))) {
      for (const int byte : {0xFF, 0}) {
        check(cudaMemset(address_of(last, index), byte, size_of(last.dtype)), "cannot plant a NaN");
        launch(0);
        require(value_at({flag().address}, 0) == (byte == 0 ? 0 : 1), "the check");
      }
    }
    return time(launch);
  }

  [[nodiscard]] Timing negate(const Lists& lists) const {
    const auto launch = [&](int turn) { unscale(lists(turn).writable, Scalar::at(number(1), kGpu), flag()); };
    const std::vector<double> before = sample(lists(0));
    launch(0);
    require(is_scaled(sample(lists(0)), before, -1), "unscaling");
    return time(launch);
  }

  [[nodiscard]] Timing to_masters(const Lists& gradients, const Lists& masters) const {
    const Scalar large = Scalar::at(number(2), kGpu);
    const MasterOptions options{.loss_scale = large, .clipping = {{large, 2048}}, .flag = flag()};
    const auto launch = [&](int turn) {
      to_master_gradients(gradients(turn).readable, masters(turn).writable, options);
    };
    launch(0);
    require(is_scaled(sample(masters(0)), sample(gradients(0)), 1.0 / 1024), "the master gradients");
    return time(launch);
  }

  // With both betas 0, the step is the gradient's sign.
  static Timing step_adamw(const std::array<Copies, 4>& state) {
    const auto launch = [&](int turn, const adamw::Settings& settings) {
      adamw::step({state[0][turn].writable, state[1][turn].writable, state[2][turn].writable,
                   state[3][turn].readable},
                  settings, {});
    };
    const std::vector<double> gradients = sample(state[3][0]);
    for (int turn = 0; turn < kMaxCopies; ++turn) {
      launch(turn, {.learning_rate = 1, .beta1 = 0, .beta2 = 0, .epsilon = 1e-15, .weight_decay = 1});
    }
    const auto is_step = [](double weight, double gradient) {
      return std::abs(weight + std::copysign(1, gradient)) < 0.01;
    };
    require(std::ranges::equal(sample(state[0][0]), gradients, is_step), "AdamW");
    return time([&](int turn) { launch(turn, {.step = 100}); });
  }

  static constexpr int kMaxCopies = 9;

 private:
  [[nodiscard]] float* number(int place) const { return reinterpret_cast<float*>(numbers_.get()) + place; }
  [[nodiscard]] Flag flag() const { return {number(0), kGpu}; }

  cuda::DeviceMemory numbers_ = cuda::allocate_device(3 * sizeof(float));
};

double cached_copy_ceiling_ms(std::size_t bytes) {
  static std::map<std::size_t, double> known;
  if (!known.contains(bytes)) known[bytes] = copy_ceiling_ms(bytes);
  return known[bytes];
}

GradientSet as_float32(GradientSet set) {
  set.dtype = DType::float32;
  return set;
}

std::vector<GradientSet> all_sets() {
  return {resnet50(),
          gpt2(),
          llama_1b(),
          llama_8b(),
          llama_1b(DType::float16),
          llama_1b(DType::float32),
          {"5,000 tensors of 16", DType::float32, std::vector<std::int64_t>(5000, 16)}};
}

void measure(const GradientSet& set, const Works& works) {
  const auto report = [&](const char* work, double ceiling_ms, const Timing& ours) {
    print_row({work, set.name, std::string(name_of(set.dtype)), as_ms(ceiling_ms), as_ms(ours.device_ms),
               as_share(ceiling_ms, ours.device_ms), formatted("{:.0f}", ours.host_us)});
  };
  const std::size_t bytes = set.bytes();
  const std::size_t count = std::min<std::size_t>(kRotationBytes / bytes + 1, Works::kMaxCopies);
  {
    const Copies gradients(set, count);
    const auto lists = [&](int turn) -> const List& { return gradients[turn]; };
    // The ceiling goes first: its fastest try outlasts whatever the last set's end leaves the card doing.
    const double read_ms = read_ceiling_ms([&](int turn) { return gradients.bytes(turn); });
    report("check", read_ms, works.find(lists));
    report("unscale", cached_copy_ceiling_ms(2 * bytes), works.negate(lists));
    if (set.dtype != DType::float32) {
      const double ceiling_ms = cached_copy_ceiling_ms(3 * bytes);
      const Copies masters(as_float32(set), count);
      report("master gradients", ceiling_ms,
             works.to_masters(lists, [&](int turn) -> const List& { return masters[turn]; }));
    }
  }
  if (bytes < std::size_t{8} << 30 && set.dtype != DType::float16) {  // the ceiling's buffer must fit
    const double ceiling_ms = cached_copy_ceiling_ms(7 * bytes);
    report(
        "AdamW", ceiling_ms,
        Works::step_adamw({Copies(set, count), Copies(set, count), Copies(set, count), Copies(set, count)}));
  }
}

// 2^29 elements, viewed or filled in ways that nothing was tuned to. Their masters are row-major float32.
void measure_awkward_inputs(const Works& works) {
  constexpr std::int64_t kCount = std::int64_t{1} << 29;
  const Copies source({"", DType::bfloat16, {4 * kCount}}, 1);
  const Copies target({"", DType::float32, {kCount}}, 1);
  const std::span<std::byte> memory = source.bytes(0);
  const auto report = [&](const std::string& name, DType dtype, const Layout& layout, int offset = 0) {
    const auto count = static_cast<std::int64_t>(layout.count());
    const std::int64_t spacing = byte_extent(layout, dtype)->end;
    const std::size_t size = size_of(dtype);
    List gradients;
    List masters;
    const std::int64_t tensors = count < kCount / 2 ? kCount / count : 1;
    for (std::int64_t tensor = 0; tensor < tensors; ++tensor) {
      gradients.add({&memory[tensor * spacing + offset * size], dtype, layout, kGpu});
      masters.add({&target.bytes(0)[tensor * count * 4], DType::float32,
                   Layout::row_major(std::span(layout.shape).first(layout.rank)), kGpu});
    }
    const auto lists = [&](int) -> const List& { return gradients; };
    const std::size_t total = tensors * count;
    print_row({name,
               as_share(read_ceiling_ms([&](int) { return memory.first(total * size); }),
                        works.find(lists).device_ms),
               as_share(cached_copy_ceiling_ms(2 * total * size), works.negate(lists).device_ms),
               as_share(cached_copy_ceiling_ms(total * (size + 4)),
                        works.to_masters(lists, [&](int) -> const List& { return masters; }).device_ms)});
  };

  print_header({"2^29 elements, share of the ceiling", "Check", "Unscale", "Master gradients"});
  constexpr DType kBrain = DType::bfloat16;
  const Layout flat = Layout::row_major({kCount});
  report("one bfloat16 tensor", kBrain, flat);
  report("odd offset", kBrain, flat, 1);
  report("1,024 tensors", kBrain, Layout::row_major({kCount / 1024}));
  report("transposed", kBrain, {2, {32768, 16384}, {1, 32768}});
  report("channels_last, 256 channels", kBrain, {3, {512, 256, 4096}, {1 << 20, 1, 256}});
  report("channels_last, 3 channels", kBrain, {3, {2048, 3, 65536}, {3 << 16, 1, 3}});
  report("channels_last, 3 x 3 filters", kBrain, {3, {65536, 512, 9}, {4608, 1, 512}});
  report("half of each row (not dense)", kBrain, {2, {kCount / 2048, 2048}, {4096, 1}});
  report("every other element (not dense)", kBrain, {1, {kCount}, {2}});
  for (const auto& [name, byte] : {std::pair{"zeros", 0}, {"subnormals", 0x80}, {"NaN", 0xFF}}) {
    check(cudaMemset(memory.data(), byte, memory.size()), "cannot fill the buffer");
    report(name, kBrain, flat);
  }
  check(cudaMemset(memory.data(), 0x3A, memory.size()), "cannot fill the buffer");
  for (const DType dtype : {DType::float8_e4m3, DType::float8_e5m2})
    report(std::string(name_of(dtype)), dtype, flat);
  report("float8_e4m3, odd offset", DType::float8_e4m3, flat, 1);
  report("float8_e4m3, transposed", DType::float8_e4m3, {2, {32768, 16384}, {1, 32768}});
  check(cudaMemset(memory.data(), 0, memory.size()), "cannot fill the buffer");
  report("float64", DType::float64, flat);
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  if (argc == 2 && std::string_view(argv[1]) == "--counts") {
    for (const GradientSet& set : all_sets()) print_counts(set);
    return 0;
  }
  if (argc > 1) throw std::runtime_error("the only option is --counts");
  if (gpu_name().empty()) throw std::runtime_error("this benchmark needs an NVIDIA GPU");
  std::cout << gpu_name() << ", median device time\n";
  const Works works;
  print_header({"Work", "Set", "dtype", "Ceiling, ms", "Ours, ms", "Of ceiling", "Host, µs"});
  for (const GradientSet& set : all_sets()) measure(set, works);
  measure_awkward_inputs(works);
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-assign: " << error.what() << '\n';
  return 1;
}
