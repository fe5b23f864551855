// NIST's Statistical Reference Datasets for univariate summary statistics, in float64: the mean to 12 digits,
// and the deviation to 8, the most that NumAcc4's decimal values allow.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <monitor/kernels.hpp>
#include <string>

#include "tests/kernels/platform.hpp"
#include "tests/kernels/scan_check.hpp"

namespace monitor::test {
namespace {

using namespace kernels;

struct Dataset {
  double mean = kNan;
  double deviation = kNan;  // of a sample
  Values values;
};

// NumAcc2 to 4: the mean, then 500 pairs a tenth to each side of it.
Dataset alternating(double low, double mean, double high) {
  Dataset set{mean, 0.1, {mean}};
  for (int pair = 0; pair < 500; ++pair) set.values.insert(set.values.end(), {low, high});
  return set;
}

// The certified figures stand in the header, and the values follow a dashed line.
Dataset read_dataset(const std::filesystem::path& path) {
  std::ifstream file(path);
  Dataset set;
  double count = 0;
  for (std::string line; std::getline(file, line) && !line.starts_with("-----");) {
    const auto figure = [&] { return std::stod(line.substr(line.rfind(':') + 1)); };
    if (line.starts_with("Sample Mean")) set.mean = figure();
    if (line.starts_with("Sample Standard Deviation")) set.deviation = figure();
    if (line.starts_with("Number of Observations")) count = figure();
  }
  set.values.assign(std::istream_iterator<double>(file), {});
  REQUIRE(static_cast<double>(set.values.size()) == count);
  return set;
}

void check_dataset(Platform& platform, const Dataset& set) {
  Batch batch;
  batch.add(DType::float64, set.values);
  const std::vector<TensorView> tensors = platform.place(batch.memory(), batch.views());

  ScanPlan plan(tensors);
  const std::span<std::byte> output = platform.allocate(plan.output_bytes());
  plan.scan(output, platform.context(plan.scratch_bytes()));
  const Moments scanned = read_tensor(platform.read(output), 1, 0).partial.moments;
  CHECK(is_near(scanned.mean(), set.mean, 1e-12));
  CHECK(is_near(scanned.deviation(1), set.deviation, 1e-8));

  double* mean = platform.put(kNan);
  double* deviation = platform.put(kNan);
  const auto scalar = [&](double* at) { return MutableView{at, DType::float64, {}, platform.device()}; };
  statistics(tensors[0], kAllAxes, {.mean = scalar(mean), .std = scalar(deviation), .correction = 1},
             platform.context(reduction_scratch_bytes(tensors[0], kAllAxes)));
  CHECK(is_near(platform.get(mean), set.mean, 1e-12));
  CHECK(is_near(platform.get(deviation), set.deviation, 1e-8));
}

PLATFORM_TEST("the scan and the stand-alone std match NIST's constructed sets", "[nist]") {
  for (const Dataset& set : {Dataset{10'000'002, 1, {10'000'001, 10'000'003, 10'000'002}},
                             alternating(1.1, 1.2, 1.3), alternating(1'000'000.1, 1'000'000.2, 1'000'000.3),
                             alternating(10'000'000.1, 10'000'000.2, 10'000'000.3)}) {
    CAPTURE(set.mean);
    check_dataset(platform, set);
  }
}

PLATFORM_TEST("the scan and the stand-alone std match NIST's files", "[nist]") {
  const char* folder = std::getenv("MONITOR_NIST_DIR");
  if (folder == nullptr) SKIP("MONITOR_NIST_DIR names no folder of NIST's .dat files");
  int sets = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (path.extension() != ".dat") continue;
    CAPTURE(path);
    check_dataset(platform, read_dataset(path));
    ++sets;
  }
  CHECK(sets > 0);
}

}  // namespace
}  // namespace monitor::test
