// The non-finite check on the host, beside a plain read by the same threads.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <string_view>

#include "bench/cpu_timing.hpp"
#include "bench/gradient_sets.hpp"
#include "bench/table.hpp"
#include "kernels/api/checks.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::bench {
namespace {

using namespace kernels;

void measure(const GradientSet& set) {
  // Whole lines, as PyTorch aligns its tensors. The check's speed does not depend on finite values.
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines(set.bytes() / sizeof(Line));
  const std::span<std::byte> memory = std::as_writable_bytes(std::span(lines));
  std::memset(memory.data(), 0x3A, memory.size());
  std::vector<TensorView> tensors;
  for (const ScanInput& input : set.inputs(memory.data())) tensors.push_back(input.view);

  for (const int threads : std::set{1, 2, static_cast<int>(cpu::thread_count(0))}) {
    float found = 0;
    const auto check = [&] { has_nan_or_inf(tensors, {&found, kHost}, {.threads = threads}); };
    for (const int byte : {0xFF, 0}) {
      std::memset(memory.last(4).data(), byte, 4);
      check();
      if (found != (byte == 0 ? 0 : 1)) throw std::runtime_error("the check gave a wrong result");
    }
    // In turns, since a shared machine's memory changes pace. The round with the middle share counts.
    std::array<std::pair<double, double>, 3> rounds;
    for (auto& round : rounds) round = {cpu_read_ceiling_ms(memory, threads), median_wall_ms(check)};
    std::ranges::sort(rounds, {}, [](const auto& round) { return round.first / round.second; });
    const auto [ceiling_ms, ms] = rounds[1];
    print_row({"check", set.name, std::string(name_of(set.dtype)), std::to_string(threads), as_ms(ceiling_ms),
               as_ms(ms), as_share(ceiling_ms, ms)});
  }
}

}  // namespace
}  // namespace monitor::bench

int main(int argc, char** argv) try {
  using namespace monitor::bench;
  if (argc == 2 && std::string_view(argv[1]) == "--counts") {
    print_counts(gpt2());
    return 0;
  }
  if (argc > 1) throw std::runtime_error("the only option is --counts");
  std::cout << "The host, median wall time\n";
  print_header({"Work", "Set", "dtype", "Threads", "Ceiling, ms", "Ours, ms", "Of ceiling"});
  measure(gpt2());
} catch (const std::exception& error) {
  std::cerr << "monitor-bench-cpu-checks: " << error.what() << '\n';
  return 1;
}
