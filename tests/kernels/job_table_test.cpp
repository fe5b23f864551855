// How a GPU's blocks find their tensors. This needs no GPU.
#include "kernels/cuda/job_table.hpp"

#include <random>

#include <catch2/catch_test_macros.hpp>

namespace monitor::test {
namespace {

using namespace kernels;

TEST_CASE("every block of every launch finds its job, among large and tiny ones", "[assign]") {
  std::mt19937_64 engine(1);
  for (const std::uint64_t largest : {1, 3, 700, 40000}) {
    for (const int count : {1, 2, 300, 2000}) {
      CAPTURE(largest, count);
      JobList jobs(1, 0);  // a tile, and here a block, for each element
      for (int job = 0; job < count; ++job) {
        const auto length = static_cast<std::int64_t>(job % 9 == 0 ? 1 + engine() % largest : 1);
        jobs.add(std::array{
            TensorView{reinterpret_cast<void*>(4096 * (job + 1)), {}, Layout::row_major({length})}});
      }
      int wrong = 0;
      for (std::size_t job = 0; job < jobs.size();) {
        const cuda::JobTable table(jobs, job, &Job::tiles);
        std::uint32_t block = 0;
        for (const std::size_t end = job + table.jobs(); job < end; ++job) {
          const auto words = jobs.words_of(job);
          for (std::uint32_t within = 0; within < jobs[job].tiles(); ++within) {
            const cuda::JobTable::Place place = table.place_of(block++);
            if (place.block != within || !std::equal(words.begin(), words.end(), place.job)) ++wrong;
          }
        }
        CHECK(block == table.blocks());
      }
      CHECK(wrong == 0);
    }
  }
}

}  // namespace
}  // namespace monitor::test
