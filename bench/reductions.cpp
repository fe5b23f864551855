// argmax, argmin and statistics along axes, beside the ceiling. The GPU's results are first held against the
// CPU's, which come from other code.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <vector>

#include "bench/cpu_timing.hpp"
#include "bench/gpu_data.hpp"
#include "bench/reduction_cases.hpp"
#include "bench/table.hpp"
#include "bench/timing.hpp"
#include "kernels/api/reductions.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/reduction.hpp"

namespace monitor::bench {
namespace {

using namespace kernels;
using cuda::check;

constexpr std::size_t kRoomBytes = std::size_t{1} << 30;  // for an input, or for its results

struct Operation {
  std::string name;
  std::size_t result_bytes;
  void (*run)(const TensorView& input, const Axes& axes, std::byte* out, const Context& context);
};

template <auto kSearch>
void search(const TensorView& input, const Axes& axes, std::byte* out, const Context& context) {
  kSearch(input, axes,
          {std::span(reinterpret_cast<std::int64_t*>(out), reduced_layout(input.layout, axes).count())},
          context);
}

template <auto... kFigures>
void figures(const TensorView& input, const Axes& axes, std::byte* out, const Context& context) {
  const Layout shape = reduced_layout(input.layout, axes);
  StatisticsOutputs outputs{.correction = 1};
  for (const auto figure : {kFigures...}) {
    outputs.*figure = MutableView{out, DType::float32, shape, input.device};
    out += shape.count() * sizeof(float);
  }
  statistics(input, axes, outputs, context);
}

using Out = StatisticsOutputs;
const Operation kArgmax{"argmax", 8, search<argmax>};
const Operation kArgmin{"argmin", 8, search<argmin>};
const Operation kVar{"var", 4, figures<&Out::variance>};
const Operation kStd{"std", 4, figures<&Out::std>};
const Operation kKurtosis{"kurtosis, min, max", 12, figures<&Out::kurtosis, &Out::min, &Out::max>};

// One case at a time, on the host and in as many copies on the GPU as keep its cache out of the figures.
class Stage {
 public:
  void set(const ReductionCase& input) {
    const std::size_t bytes = input.memory_bytes();
    if (input.dtype != input_.dtype || input.fill != input_.fill || bytes > filled_bytes_) {
      filled_bytes_ = round_up<std::size_t>(bytes, 64 << 20);
      fill_values({on_host_.get(), filled_bytes_}, input.dtype, input.fill);
      check(cudaMemcpy(copy(0), on_host_.get(), filled_bytes_, cudaMemcpyDefault), "cannot copy the input");
      check(cudaMemcpy(copy(1), copy(0), filled_bytes_, cudaMemcpyDefault), "cannot copy the input");
    }
    input_ = input;
    read_ms_ = read_ceiling_ms([&](int turn) { return std::span(copy(turn), bytes); });
  }

  void check_results(const Operation& operation) const {
    const std::size_t bytes = written_bytes(operation);
    check(cudaMemset(results_.get(), 0xA5, bytes), "cannot clear the results");
    run_on_gpu(operation, 0);
    check(cudaMemcpy(found_.get(), results_.get(), bytes, cudaMemcpyDefault), "the GPU failed");
    run_on_cpu(operation);
    const auto floats = [&](const cuda::PinnedMemory& memory) {
      return std::span(reinterpret_cast<float*>(memory.get()), bytes / 4);
    };
    const float slack = &operation == &kKurtosis ? 1e-3F : 0;
    const auto is_near = [=](float a, float b) {
      return a == b || (std::isnan(a) && std::isnan(b)) ||
             std::abs(a - b) <= (1e-5F + slack) * std::abs(b) + slack + 1e-44F;
    };
    const bool agrees = operation.name.starts_with("arg")
                            ? std::memcmp(found_.get(), right_.get(), bytes) == 0
                            : std::ranges::equal(floats(found_), floats(right_), is_near);
    if (!agrees)
      throw std::runtime_error(formatted("{} of {} {}: the GPU and the CPU disagree", operation.name,
                                         input_.shape_text(), input_.note));
  }

  // A plain read where little is written, and otherwise a plain copy of as many bytes in all.
  double ceiling_ms(const Operation& operation) {
    const std::size_t read = input_.memory_bytes();
    const std::size_t moved = read + written_bytes(operation);
    if (moved - read < read / 4) return read_ms_ * static_cast<double>(moved) / static_cast<double>(read);
    if (!copy_ms_.contains(moved)) copy_ms_[moved] = copy_ceiling_ms(moved);
    return copy_ms_[moved];
  }

  [[nodiscard]] double gpu_ms(const Operation& operation) const {
    return median_ms([&](int turn) { run_on_gpu(operation, turn); });
  }

  void run_on_cpu(const Operation& operation) const {
    operation.run(input_.view(on_host_.get(), kHost), input_.axes, right_.get(), {});
  }

  [[nodiscard]] std::span<const std::byte> host_bytes() const {
    return {on_host_.get(), input_.memory_bytes()};
  }

 private:
  [[nodiscard]] std::byte* copy(int turn) const { return copies_[turn % 2].get(); }

  [[nodiscard]] std::size_t written_bytes(const Operation& operation) const {
    return reduced_layout(input_.view(on_host_.get(), kHost).layout, input_.axes).count() *
           operation.result_bytes;
  }

  void run_on_gpu(const Operation& operation, int turn) const {
    operation.run(input_.view(copy(turn), cuda_device(0)), input_.axes, results_.get(),
                  {.scratch = {scratch_.get(), kScratchBytes}});
  }

  static constexpr std::size_t kScratchBytes = 256 << 20;

  ReductionCase input_{};
  std::size_t filled_bytes_ = 0;
  double read_ms_ = 0;
  std::map<std::size_t, double> copy_ms_;
  cuda::PinnedMemory on_host_ = cuda::allocate_pinned(kRoomBytes);
  cuda::PinnedMemory found_ = cuda::allocate_pinned(kRoomBytes);
  cuda::PinnedMemory right_ = cuda::allocate_pinned(kRoomBytes);
  std::array<cuda::DeviceMemory, 2> copies_{cuda::allocate_device(kRoomBytes),
                                            cuda::allocate_device(kRoomBytes)};
  cuda::DeviceMemory results_ = cuda::allocate_device(kRoomBytes);
  cuda::DeviceMemory scratch_ = cuda::allocate_device(kScratchBytes);
};

void measure_targets(Stage& stage) {
  print_header({"Operation", "Dtype", "Shape", "Axis", "Ceiling, ms", "Ours, ms", "Of ceiling"});
  for (const ReductionCase& input : target_cases()) {
    stage.set(input);
    for (const Operation* operation : {&kArgmax, &kArgmin, &kVar, &kStd}) {
      stage.check_results(*operation);
      const double ceiling_ms = stage.ceiling_ms(*operation);
      const double ms = stage.gpu_ms(*operation);
      print_row({operation->name, std::string(name_of(input.dtype)), input.shape_text(), input.axes_text(),
                 as_ms(ceiling_ms), as_ms(ms), as_share(ceiling_ms, ms)});
    }
  }
}

void measure_sweep(Stage& stage) {
  std::cout << "\nOther inputs, as shares of the ceiling\n";
  print_header({"Dtype", "Shape", "Axes", "Note", kArgmax.name, kVar.name, kKurtosis.name});
  const auto share = [&](const Operation& operation) {
    stage.check_results(operation);
    return as_share(stage.ceiling_ms(operation), stage.gpu_ms(operation));
  };
  for (const ReductionCase& input : sweep_cases()) {
    stage.set(input);
    print_row({std::string(name_of(input.dtype)), input.shape_text(), input.axes_text(), input.note,
               share(kArgmax), share(kVar), share(kKurtosis)});
  }
}

void measure_cpu(Stage& stage) {
  std::cout << "\nOn the CPU\n";
  print_header({"CPU operation", "Dtype", "Shape", "Axis", "Read, ms", "Ours, ms", "Of ceiling"});
  for (const ReductionCase& input : target_cases()) {
    stage.set(input);
    const double read_ms = cpu_read_ceiling_ms(stage.host_bytes(), 0);
    for (const Operation* operation : {&kArgmax, &kVar}) {
      const double ms = median_wall_ms([&] { stage.run_on_cpu(*operation); }, 5);
      print_row({operation->name, std::string(name_of(input.dtype)), input.shape_text(), input.axes_text(),
                 as_ms(read_ms), as_ms(ms), as_share(read_ms, ms)});
    }
  }
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  const std::string only = argc > 1 ? argv[1] : "";
  if (argc > 2 || (!only.empty() && only != "targets" && only != "sweep" && only != "cpu")) {
    throw std::runtime_error("usage: monitor-bench-reductions [targets | sweep | cpu]");
  }
  if (gpu_name().empty()) throw std::runtime_error("this benchmark needs an NVIDIA GPU");
  std::cout << gpu_name() << ", median times\n";
  Stage stage;
  if (only.empty() || only == "targets") measure_targets(stage);
  if (only.empty() || only == "sweep") measure_sweep(stage);
  if (only == "cpu") measure_cpu(stage);
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-reductions: " << error.what() << '\n';
  return 1;
}
