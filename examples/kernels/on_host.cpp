// Scans a matrix in two shards, and merges the results into those of the whole.
#include <cstdio>
#include <monitor/kernels.hpp>
#include <numeric>
#include <vector>

using namespace monitor::kernels;

int main() {
  std::vector<float> matrix(100 * 80);
  std::iota(matrix.begin(), matrix.end(), -1000.0F);
  const Layout half{.rank = 2, .shape = {100, 40}, .strides = {80, 1}};
  const std::vector<TensorView> shards{{matrix.data(), DType::float32, half},
                                       {matrix.data() + 40, DType::float32, half}};

  ScanPlan plan(shards);
  std::vector<std::byte> output(plan.output_bytes());
  plan.scan(output);
  const ScanResults found = read_scan(output, plan.tensor_count());

  const TensorScan whole = merge(found.tensors[0].placed({{100, 40}, {0, 0}, {100, 80}}),
                                 found.tensors[1].placed({{100, 40}, {0, 40}, {100, 80}}));
  const Figures figures = whole.figures();
  const Quantile median = *whole.quantile(0.5);
  std::printf("mean %g, argmax %lu, median from %g to %g\n", *figures.mean, *figures.argmax, median.low,
              median.high);
}
