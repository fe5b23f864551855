#include <bit>

#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/reduce/kernels.cuh"
#include "kernels/cuda/reduce/reduce.hpp"

namespace monitor::kernels::cuda::reduce {
namespace {

// A thread merges its parts one after another, each a trip to memory. More sharers shorten that chain, and
// are worth their own merging only while the GPU has threads to spare.
std::uint32_t sharers_for(std::uint64_t part_count, std::uint64_t result_count) {
  constexpr std::uint64_t kEnoughThreads = 1 << 17;
  return std::bit_floor(
      std::clamp<std::uint64_t>(std::min(part_count / 2, kEnoughThreads / result_count), 1, kMergeThreads));
}

template <typename Goal, typename Partial>
void launch_merge(const Partial* partials, std::uint64_t part_count, std::uint64_t result_count,
                  const Placement& placement, const Goal& goal, cudaStream_t stream) {
  const std::uint32_t results = kMergeThreads / sharers_for(part_count, result_count);
  const auto blocks = static_cast<unsigned>(divide_up<std::uint64_t>(result_count, results));
  launch(merge_parts<Goal>, {blocks, kMergeThreads, stream, kMergeThreads * sizeof(Partial)},
         {partials, part_count, result_count, results, placement}, goal);
}

}  // namespace

template <typename Goal>
void run(const Plan& plan, DType dtype, const Goal& goal, const Context& context) {
  using Partial = typename Goal::Partial;
  auto* partials = reinterpret_cast<Partial*>(context.scratch.data());
  const auto kernel = with_dtype(dtype, [](auto type) { return &reduce_tiles<type(), Goal>; });
  launch(kernel, {plan.blocks, kThreads, context.stream, plan.tile_bytes}, plan, goal, partials);
  if (plan.parts > 1)
    launch_merge(partials, plan.parts, plan.result_count, plan.placement, goal, context.stream);
}

template void run(const Plan&, DType, const ExtremeGoal&, const Context&);
template void run(const Plan&, DType, const SpreadGoal&, const Context&);
template void run(const Plan&, DType, const StatisticsGoal&, const Context&);

void merge_partials(const Statistics* partials, std::uint64_t part_count, std::uint64_t result_count,
                    const StatisticsGoal& goal, const Context& context) {
  launch_merge(partials, part_count, result_count, Placement::in_order(), goal, context.stream);
}

}  // namespace monitor::kernels::cuda::reduce
