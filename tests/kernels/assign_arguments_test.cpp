// What the checks and fused assignments refuse, and what they must not.
#include <set>

#include <catch2/matchers/catch_matchers_string.hpp>

#include "kernels/api/assign.hpp"
#include "kernels/api/checks.hpp"
#include "kernels/core/overlap.hpp"
#include "tests/kernels/assign_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;
using Catch::Matchers::ContainsSubstring;

static_assert(Term<std::vector<MutableView>&> && !Term<std::vector<MutableView>>,
              "a temporary list would dangle");
template <typename T>
concept Assignable = requires(T& target) { lazy_assign(target, 1); };
static_assert(Assignable<MutableView> && !Assignable<TensorView> && !Assignable<std::vector<TensorView>>);

struct Floats {
  Floats() { memory.fill(1); }

  MutableView view(int first, const Layout& layout) {
    return {&memory.at(first), DType::float32, layout, kHost};
  }
  MutableView run(int first, std::int64_t count) { return view(first, Layout::row_major({count})); }
  [[nodiscard]] bool untouched() const { return std::ranges::count(memory, 1) == std::ssize(memory); }

  std::array<float, 64> memory{};
};

void copy(const MutableView& to, const TensorView& from) { evaluate(lazy_assign(to, lazy(from) * 2)); }

TEST_CASE("mismatched shapes, lists and devices are refused by name before anything is written", "[assign]") {
  Floats floats;
  CHECK_THROWS_WITH(copy(floats.run(0, 6), floats.view(8, Layout::row_major({2, 3}))),
                    "source 0: its shape is [2, 3], and that of the target is [6]");
  MutableView on_gpu = floats.run(8, 6);
  on_gpu.device = cuda_device(1);
  CHECK_THROWS_WITH(copy(floats.run(0, 6), on_gpu),
                    "source 0: it lies on CUDA device 1, and the operation runs on the host");
  CHECK_THROWS_WITH(copy(on_gpu, on_gpu),
                    ContainsSubstring(MONITOR_WITH_CUDA ? "nvcc must compile" : "no CUDA"));

  const std::vector<MutableView> targets{floats.run(0, 4), floats.run(4, 4)};
  std::vector<TensorView> sources{floats.run(8, 4)};
  CHECK_THROWS_WITH(to_master_gradients(sources, targets, {}),
                    "source 0: it has 1 tensors, and the target has 2");
  sources.push_back(floats.run(12, 5));
  CHECK_THROWS_WITH(to_master_gradients(sources, targets, {.loss_scale = 2}),
                    ContainsSubstring("source 0, tensor 1: its shape is [5]"));
  sources[1] = {nullptr, DType::float32, Layout::row_major({4})};
  CHECK_THROWS_WITH(to_master_gradients(sources, targets, {.loss_scale = 2}),
                    "source 0, tensor 1: it has elements but no address");
  CHECK_THROWS_WITH(to_master_gradients({}, {}, {.clipping = {{1, -1}}}), "max_norm: it is negative or NaN");
  CHECK(floats.untouched());
}

TEST_CASE("a flag or scalar that is missing, elsewhere or inside a tensor is refused", "[checks]") {
  Floats floats;
  const std::vector<MutableView> tensors{floats.run(0, 4), floats.run(4, 4)};
  const std::vector<TensorView> inputs(tensors.begin(), tensors.end());
  float* const spare = &floats.memory[20];
  const Flag flag{&floats.memory[21], kHost};
  CHECK_THROWS_WITH(has_nan(inputs, {}), "the flag: it has no address");
  CHECK_THROWS_WITH(has_nan(inputs, {spare, cuda_device(0)}), ContainsSubstring("the flag: it lies on CUDA"));
  CHECK_THROWS_WITH(has_nan(inputs, {&floats.memory[5], kHost}), "tensor 1: the flag lies within it");
  CHECK_THROWS_WITH(unscale(tensors, 2, {&floats.memory[5], kHost}), ContainsSubstring("the flag"));
  CHECK_THROWS_WITH(unscale(tensors, Scalar::at(&floats.memory[5], kHost), flag),
                    ContainsSubstring("overlaps scalar 0"));
  CHECK_THROWS_WITH(unscale(tensors, Scalar::at(flag.address, kHost), flag),
                    ContainsSubstring("overlaps scalar 0"));
  CHECK_THROWS_WITH(unscale(tensors, Scalar::at(spare, cuda_device(0)), flag),
                    ContainsSubstring("scalar 0: it lies on CUDA"));
  CHECK_THROWS_WITH(unscale(tensors, Scalar::at(static_cast<float*>(nullptr), kHost), flag),
                    ContainsSubstring("no address"));
  CHECK(floats.untouched());
}

TEST_CASE("aliasing that would let the order of the elements show is refused", "[assign]") {
  Floats floats;
  const auto overlaps = ContainsSubstring("it is written and overlaps");
  CHECK_THROWS_WITH(copy(floats.run(1, 8), floats.run(0, 8)), overlaps);
  CHECK_THROWS_WITH(copy(floats.run(0, 8), floats.view(7, {1, {8}, {-1}})), overlaps);
  CHECK_THROWS_WITH(copy(floats.run(0, 8), floats.view(3, {1, {8}, {0}})), overlaps);
  CHECK_THROWS_WITH(copy(floats.view(0, {2, {4, 4}, {4, 1}}), floats.view(0, {2, {4, 4}, {1, 4}})), overlaps);
  CHECK_THROWS_WITH(copy(floats.run(0, 8), {floats.memory.data(), DType::float16, Layout::row_major({8})}),
                    overlaps);
  for (const Layout& layout : {Layout{1, {4}, {0}}, Layout{2, {3, 3}, {2, 1}}}) {
    CHECK_THROWS_WITH(copy(floats.view(0, layout), floats.view(32, layout)),
                      ContainsSubstring("its own elements"));
  }

  float found = 0;
  const std::vector<MutableView> tied{floats.run(0, 4), floats.run(8, 4), floats.run(0, 4)};
  CHECK_THROWS_WITH(unscale(tied, 2, {&found, kHost}), overlaps && ContainsSubstring("tensor 2"));
  const std::vector<TensorView> chained{floats.run(16, 4), floats.run(0, 4)};
  CHECK_THROWS_WITH(to_master_gradients(chained, std::span(tied).first(2), {.loss_scale = 2}), overlaps);
  CHECK(floats.untouched());
}

TEST_CASE("sixteen different tensors fit in one evaluation, and seventeen are refused", "[assign]") {
  Floats floats;
  const auto sum_into = [&]<int... kSource>(int target, std::integer_sequence<int, kSource...>) {
    evaluate(lazy_assign(floats.run(target, 1), (lazy(floats.run(kSource, 1)) + ...)));
  };
  CHECK_THROWS_WITH(sum_into(16, std::make_integer_sequence<int, 16>()),
                    ContainsSubstring("17 different tensors"));
  sum_into(15, std::make_integer_sequence<int, 16>());
  CHECK(floats.memory[15] == 16);
}

TEST_CASE("slices that interleave without touching are accepted", "[assign]") {
  Floats floats;
  copy(floats.view(0, {1, {8}, {2}}), floats.view(1, {1, {8}, {2}}));
  CHECK(floats.memory[14] == 2);
  copy(floats.view(16, {2, {4, 3}, {6, 1}}), floats.view(19, {2, {4, 3}, {6, 1}}));
  CHECK(floats.memory[36] == 2);
  copy(floats.view(48, {2, {1, 4}, {9, 1}}), floats.view(48, {2, {1, 4}, {4, 1}}));
  CHECK(floats.memory[51] == 2);
  CHECK(std::ranges::count(floats.memory, 2) == 8 + 12 + 4);
}

TEST_CASE("the overlap tests never miss a shared byte", "[assign]") {
  std::mt19937 engine(1);
  const auto below = [&](int limit) { return static_cast<std::int64_t>(engine() % limit); };
  int missed = 0;
  int interleaved = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::array<TensorView, 2> views;
    std::array<std::set<std::int64_t>, 2> bytes;
    for (int side = 0; side < 2; ++side) {
      const DType dtype = kDTypes[below(6)];
      const std::int64_t size = size_of(dtype);
      const std::int64_t address = 4096 + below(8) * size;
      const Layout layout{2, {1 + below(3), 1 + below(3)}, {below(17) - 8, below(9) - 4}};
      views[side] = {reinterpret_cast<const void*>(address), dtype, layout};
      for_each_offset(layout, [&](std::int64_t offset) {
        for (int byte = 0; byte < size; ++byte) bytes[side].insert(address + offset * size + byte);
      });
      if (bytes[side].size() < layout.count() * size && !may_overlap_itself(layout)) ++missed;
    }
    if (may_overlap(views[0], views[1])) continue;
    missed +=
        static_cast<int>(std::ranges::count_if(bytes[0], [&](auto byte) { return bytes[1].contains(byte); }));
    if (*bytes[0].begin() < *bytes[1].rbegin() && *bytes[1].begin() < *bytes[0].rbegin()) ++interleaved;
  }
  CHECK(missed == 0);
  CHECK(interleaved > 100);
}

}  // namespace
}  // namespace monitor::test
