#include "tests/daemon/fixture.hpp"

#include <unistd.h>

#include <bit>
#include <cmath>

#include "libmonitor/os/machine.hpp"

namespace monitor::test {
namespace {

kernels::Partial partial_of(float value, std::uint64_t index) {
  kernels::Partial partial{.count = 1};
  if (std::isfinite(value)) {
    partial.zero_count = value == 0 ? 1 : 0;
    partial.argmin = partial.argmax = index;
    partial.min = partial.max = value;
    partial.l1_norm = std::abs(value);
    partial.moments = {{.origin = value, .count = 1}};
  } else {
    partial.first_non_finite = index;
    partial.nan_count = std::isnan(value) ? 1 : 0;
    partial.pos_inf_count = value > 0 ? 1 : 0;
    partial.neg_inf_count = value < 0 ? 1 : 0;
  }
  return partial;
}

model::TensorResult result_of(const std::vector<float>& values) {
  model::TensorResult result;
  std::map<std::uint32_t, std::uint64_t> counts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    result.partial = merge(result.partial, partial_of(values[i], i));
    if (std::isfinite(values[i]) && values[i] != 0)
      ++counts[kernels::bin_of(std::bit_cast<std::uint32_t>(values[i]))];
  }
  auto& bins = result.bins.emplace();
  for (const auto& [bin, count] : counts) bins.push_back(kernels::BinCount::of(bin, count));
  return result;
}

}  // namespace

model::StepRecord record_of(std::int64_t step, const std::vector<Values>& tensors,
                            std::optional<double> loss_scale) {
  model::StepRecord record{
      .sequence = static_cast<std::uint64_t>(step) + 1, .step = step, .scale_before = loss_scale};
  model::Schema schema;
  for (const Values& tensor : tensors) {
    record.tensors.push_back(result_of(tensor.values));
    if (tensor.kind == model::TensorKind::gradient) {
      record.totals = merge(record.totals, totals_of(record.tensors.back().partial, schema.tensors.size()));
    }
    schema.tensors.push_back({.name = tensor.name,
                              .kind = tensor.kind,
                              .absent = tensor.values.empty(),
                              .shape = tensor.shape.empty()
                                           ? std::vector{std::int64_t{std::ssize(tensor.values)}}
                                           : tensor.shape});
  }
  record.schema = std::make_shared<model::Schema>(std::move(schema));
  return record;
}

model::RunInfo run_info(const std::string& id, const std::string& name) {
  return {
      .id = id, .name = name, .host = os::host_name(), .pid = ::getpid(), .started_ns = os::wall_time_ns()};
}

void History::restart() {
  runs = std::make_unique<daemon::Runs>(sandbox.paths().history, "",
                                        [this] { return os::wall_time_ns() + later.count(); });
}

std::unique_ptr<daemon::RunSink> History::open(const std::string& config, const model::RunInfo& run) {
  return runs->open(run, config.empty() ? "" : sandbox.write("config.yaml", config));
}

std::vector<std::filesystem::path> History::files_of(const std::string& run) const {
  std::vector<std::filesystem::path> files;
  std::ranges::transform(runs->find(run).attempts, std::back_inserter(files),
                         [&](const query::AttemptRow& attempt) { return runs->file_of(attempt.id); });
  return files;
}

void History::record(const std::vector<model::StepRecord>& steps, const std::string& config,
                     const model::RunInfo& run) {
  const auto sink = open(config, run);
  for (const model::StepRecord& step : steps) sink->append(step);
  sink->end({model::Ending::finished});
}

}  // namespace monitor::test
