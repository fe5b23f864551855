// `monitorctl ranks`: a line for each rank, with its steps from left to right.
#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <utility>

#include "cli/commands.hpp"
#include "cli/table.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::cli {
namespace {

constexpr std::uint64_t kColumns = 64;
constexpr double kApart = 4;

// The ranks' median norm in each column that any of them has.
using Medians = std::map<std::int64_t, double>;

Medians medians_of(const query::RankSeries& series, int shift) {
  std::map<std::int64_t, std::vector<double>> norms;
  for (const query::RankRow& rank : series.ranks) {
    for (const query::Bucket& bucket : rank.buckets) {
      auto& column = norms[bucket.first_step >> shift];
      if (bucket.grad_norm) column.push_back(bucket.grad_norm->max);
    }
  }
  Medians medians;
  for (auto& [column, values] : norms) {
    std::ranges::sort(values);
    medians[column] = values.empty() ? NAN : values[(values.size() - 1) / 2];
  }
  return medians;
}

char mark_of(const query::Bucket& bucket, double median) {
  if (bucket.non_finite_steps > 0 || bucket.non_finite_loss_steps > 0) return 'X';
  if (bucket.gap_steps > 0 || !bucket.grad_norm) return '?';
  if (bucket.grad_norm->max > kApart * median) return '^';
  return bucket.grad_norm->max < median / kApart ? 'v' : '-';
}

std::string strip_of(const query::RankRow& rank, const Medians& medians, int shift) {
  std::string strip(medians.size(), '?');
  for (const query::Bucket& bucket : rank.buckets) {
    const auto column = medians.find(bucket.first_step >> shift);
    strip[std::distance(medians.begin(), column)] = mark_of(bucket, column->second);
  }
  return strip;
}

void print_table(const query::RankSeries& series) {
  const int shift = std::countr_zero(series.width);
  const Medians medians = medians_of(series, shift);
  const std::string steps = medians.empty() ? "STEPS"
                                            : formatted("STEPS FROM {}, {} A COLUMN",
                                                        medians.begin()->first << shift, series.width);
  Table table({"RANK", "HOST", "DEVICE", "STATE", "LAST_STEP", steps});
  for (const query::RankRow& rank : series.ranks) {
    table.add({std::to_string(rank.rank), rank.state ? rank.host : "-",
               rank.device.empty() ? "-" : rank.device,
               rank.state ? std::string(name_of(*rank.state)) : "missing",
               rank.last_step ? std::to_string(*rank.last_step) : "-", strip_of(rank, medians, shift)});
  }
  table.print();
  std::cout << formatted(
      "\nX not finite   ? no record   ^ v own norm over {0} times or under 1/{0} of the median   - other\n",
      kApart);
}

}  // namespace

void show_ranks(const query::Client& client, const Options& options) {
  const query::RankSeries series = client.ranks(
      options.run, options.range_in(options.attempt ? client.run(options.run) : query::RunRow()), kColumns);
  if (!options.json) return print_table(series);
  const char* separator = "[\n";
  for (const query::RankRow& rank : series.ranks)
    std::cout << std::exchange(separator, ",\n") << query::to_json(rank);
  std::cout << (series.ranks.empty() ? "[]\n" : "\n]\n");
}

}  // namespace monitor::cli
