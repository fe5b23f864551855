#include "bench/gpu_data.hpp"
#include "kernels/core/element.hpp"
#include "kernels/cuda/launch.hpp"

namespace monitor::bench {
namespace {

namespace cuda = kernels::cuda;

struct Recipe {
  Values values;
  double spread;
  double smallest_normal;
  double largest;
  std::uint64_t seed;
};

// SplitMix64 on the index, then the Box-Muller transform.
__device__ double value_at(std::size_t index, std::size_t count, const Recipe& recipe) {
  std::uint64_t bits = (index + (recipe.seed << 40)) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  bits ^= bits >> 31;
  const float angle = static_cast<float>(bits & 0xFFFFFFFF) * 0x1p-31F;
  const double normal = sqrtf(-2 * logf(static_cast<float>((bits >> 32) + 1) * 0x1p-32F)) * cospif(angle);
  const bool rare = bits % 101 == 0;
  switch (recipe.values) {
    case Values::mostly_zeros:
      return rare ? recipe.spread * normal : 0;
    case Values::constant:
      return recipe.spread;
    case Values::heavy_tails:
      return fmin(fmax(recipe.spread * sinpif(angle) / cospif(angle), -recipe.largest), recipe.largest);
    case Values::far_from_zero:
      return recipe.spread * (30 + normal);
    case Values::tiny:
      return recipe.smallest_normal * normal;
    case Values::huge:
      return recipe.largest / 7 * normal;
    case Values::rising:
      return recipe.spread * static_cast<double>(index) / static_cast<double>(count);
    case Values::some_nan:
      return rare ? NAN : recipe.spread * normal;
    case Values::all_nan:
      return NAN;
    default:
      return recipe.spread * normal;
  }
}

template <kernels::DType kType>
__global__ void fill_kernel(std::byte* bytes, std::size_t count, Recipe recipe) {
  using One = kernels::Element<kType>;
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count;
       index += threads) {
    reinterpret_cast<One::Bits*>(bytes)[index] =
        One::encode(static_cast<One::Real>(value_at(index, count, recipe)));
  }
}

}  // namespace

void fill(std::span<std::byte> bytes, kernels::DType dtype, Values values, std::uint64_t seed,
          double spread) {
  with_dtype(dtype, [&](auto type) {
    using One = kernels::Element<type()>;
    // Gradients in FP8 are scaled up to fit it.
    const Recipe recipe{values, spread * (One::kSize == 1 ? 4 : 1e-3), smallest_normal(dtype),
                        One::decode(One::kFirstNonFinite - 1), seed};
    cuda::launch(fill_kernel<type()>, {1024, 256}, bytes.data(), bytes.size() / One::kSize, recipe);
  });
}

std::string gpu_name() {
  cudaDeviceProp properties{};
  return cudaGetDeviceProperties(&properties, 0) == cudaSuccess ? properties.name : "";
}

cuda::DeviceMemory make_gradients(const GradientSet& set, std::uint64_t seed) {
  const auto offsets = set.offsets();
  cuda::DeviceMemory memory = cuda::allocate_device(set.buffer_bytes());
  cuda::check(cudaMemset(memory.get(), 0, offsets.back()), "cannot clear the gradients");
  for (std::size_t tensor = 0; tensor < set.counts.size(); ++tensor) {
    fill({memory.get() + offsets[tensor], static_cast<std::size_t>(set.counts[tensor] * size_of(set.dtype))},
         set.dtype, Values::normal, seed * set.counts.size() + tensor, static_cast<double>(1 + tensor % 7));
  }
  cuda::check(cudaDeviceSynchronize(), "cannot fill the gradients");
  return memory;
}

}  // namespace monitor::bench
