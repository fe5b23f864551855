// Reads tensors' figures over time from the tree of digests.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/history/attempt.hpp"
#include "daemon/history/tree.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::history {
namespace {

using query::Column;
using query::TensorName;
using Part = std::optional<std::size_t>;  // empty for one that the file does not have

Part part_of(Database& database, const std::string& metric) {
  Statement row(database, "SELECT part FROM metrics WHERE name = ?");
  return row.with(metric).executeStep() ? Part(row.count(0)) : std::nullopt;
}

// Visits the widest digests that fit a zoom's buckets, or else the narrowest that are left.
class Walk {
 public:
  // Gets a digest's column, and its entries in the two parts.
  using Visitor = std::function<void(const Column&, std::string_view, std::string_view)>;

  Walk(Database& database, const Zoom& zoom, Part first, Part second, Visitor visit)
      : database_(database),
        zoom_(zoom),
        parts_{first, second},
        visit_(std::move(visit)),
        node_(database, "SELECT entries FROM nodes WHERE id = ?"),
        data_{Statement(database, kPartSql), Statement(database, kPartSql)} {}

  void run() {
    for (Statement root(database_, "SELECT id FROM nodes WHERE tier = 'open'"); root.executeStep();) {
      descend(root.count(0));
    }
  }

 private:
  static constexpr const char* kPartSql = "SELECT data FROM parts WHERE id = ?";

  // Returns false for a node that retention has deleted.
  bool descend(std::uint64_t id) {  // NOLINT(misc-no-recursion): one call for each level
    if (!node_.with(id).executeStep()) return false;
    const auto entries = read_stretches(node_.blob(0));
    const std::size_t level = id % (1 << kLevelBits);
    std::vector<std::pair<std::size_t, Column>> taken;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Stretch& entry = entries[i];
      if (entry.max_step < zoom_.range.from || entry.min_step > zoom_.range.to) continue;
      const bool is_wide =
          static_cast<std::uint64_t>(entry.max_step) - static_cast<std::uint64_t>(entry.min_step) >=
          zoom_.width();
      if (is_wide && level > 0 && descend(node_id(entry.first_sequence, level - 1))) continue;
      taken.emplace_back(i, Column{entry.min_step, entry.max_step, entry.steps, is_wide});
    }
    if (taken.empty()) return true;
    const auto first = read_part(id, 0, entries.size());
    const auto second = read_part(id, 1, entries.size());
    for (const auto& [i, column] : taken) visit_(column, first[i], second[i]);
    return true;
  }

  std::vector<std::string_view> read_part(std::uint64_t node, std::size_t which, std::size_t entries) {
    const Part part = parts_.at(which);
    Statement& data = data_.at(which);
    return entries_of(part && data.with(part_id(node, *part)).executeStep() ? data.blob(0) : "", entries);
  }

  Database& database_;
  Zoom zoom_;
  std::array<Part, 2> parts_;
  Visitor visit_;
  Statement node_;
  std::array<Statement, 2> data_;
};

// A digest goes to the bucket of its first step in the range, and the bucket's column grows to hold it. So a
// value is always that of the steps that its column names.
template <class Values>
class Columns {
 public:
  explicit Columns(const Zoom& zoom) : zoom_(zoom) {}

  Values& at(const Column& digest) {
    const std::int64_t cell = std::max(digest.first_step, zoom_.range.from) >> zoom_.shift;
    auto& [column, values] = cells_[cell];
    column = column.steps == 0 ? digest
                               : Column{std::min(column.first_step, digest.first_step),
                                        std::max(column.last_step, digest.last_step),
                                        column.steps + digest.steps, column.thinned || digest.thinned};
    return values;
  }

  [[nodiscard]] const auto& cells() const { return cells_; }

 private:
  Zoom zoom_;
  std::map<std::int64_t, std::pair<Column, Values>> cells_;
};

// Which row of an answer each key of one attempt goes to.
class RowMap {
 public:
  explicit RowMap(std::size_t keys) : keys_(keys) {}

  void add(std::size_t key, std::size_t row) {
    is_identity_ = is_identity_ && key == row && key == pairs_.size();
    pairs_.emplace_back(key, row);
  }

  // Merges a stored entry into `rows`.
  void take(std::string_view entry, Extremes& rows) {
    by_key_.read(entry, keys_);
    if (is_identity_ && by_key_.min.size() <= pairs_.size()) {
      rows.take(by_key_);
      return;
    }
    for (const auto& [key, row] : pairs_) {
      if (key >= by_key_.min.size()) break;
      rows.grow(row + 1);
      rows.min[row] = std::fmin(rows.min[row], by_key_.min[key]);
      rows.max[row] = std::fmax(rows.max[row], by_key_.max[key]);
    }
  }

 private:
  std::size_t keys_;
  std::vector<std::pair<std::size_t, std::size_t>> pairs_;
  bool is_identity_ = true;
  Extremes by_key_;
};

// Fills `tensors`, and returns a map for each attempt.
std::vector<RowMap> choose_rows(const Attempts& attempts, const std::optional<std::string>& name,
                                std::vector<TensorName>& tensors) {
  std::map<TensorName, std::size_t> rows;
  std::vector<RowMap> maps;
  for (Attempt* attempt : attempts) {
    const std::vector<TensorName> names = attempt->tensor_names();
    RowMap& map = maps.emplace_back(names.size());
    for (std::size_t key = 0; key < names.size(); ++key) {
      if (name && !query::reads_alike(names[key].name, *name)) continue;
      const auto [row, is_new] = rows.try_emplace(names[key], tensors.size());
      if (is_new) tensors.push_back(names[key]);
      map.add(key, row->second);
    }
  }
  return maps;
}

struct GridValues {
  Extremes metric;
  Extremes non_finite;
};

void fill(query::Grid& grid, const Columns<GridValues>& columns) {
  std::vector<const GridValues*> values;
  for (const auto& [cell, entry] : columns.cells()) {
    grid.columns.push_back(entry.first);
    values.push_back(&entry.second);
  }
  const std::size_t cells = grid.tensors.size() * values.size();
  grid.min.assign(cells, kNone);
  grid.max.assign(cells, kNone);
  grid.non_finite.assign(cells, 0);
  for (std::size_t row = 0; row < grid.tensors.size(); ++row) {
    for (std::size_t column = 0; column < values.size(); ++column) {
      const auto& [metric, non_finite] = *values[column];
      const std::size_t cell = grid.cell(row, column);
      if (row < non_finite.max.size() && non_finite.max[row] > 0) grid.non_finite[cell] = 1;
      if (row >= metric.min.size()) continue;
      grid.min[cell] = metric.min[row];
      grid.max[cell] = metric.max[row];
    }
  }
}

struct Pooled {
  Magnitudes magnitudes;
  Extremes abs_max;
};

double edge_of(double bin) { return std::exp2(bin / Magnitudes::kBinsInOctave); }

// Takes a bin's elements to be evenly spread on a logarithmic axis.
double quantile_of(const Magnitudes& pooled, double rank) {
  for (std::size_t i = 0; i < pooled.counts.size(); ++i) {
    const double count = pooled.counts[i];
    if (rank < count) return edge_of(pooled.first_bin + static_cast<double>(i) + rank / count);
    rank -= count;
  }
  return kNone;
}

void fill(query::Distribution& answer, const Columns<Pooled>& columns) {
  Magnitudes all;
  for (const auto& [cell, entry] : columns.cells()) all.take(entry.second.magnitudes);
  for (int bin = all.first_bin; !all.counts.empty() && bin <= all.end_bin(); ++bin) {
    answer.edges.push_back(std::min(edge_of(bin), std::numeric_limits<double>::max()));
  }
  for (const auto& [cell, entry] : columns.cells()) {
    const auto& [pooled, abs_max] = entry.second;
    const double non_zero = std::accumulate(pooled.counts.begin(), pooled.counts.end(), 0.0);
    const double finite = non_zero + pooled.zeros;
    if (finite == 0) continue;
    answer.columns.push_back(entry.first);
    answer.zero_share.push_back(static_cast<float>(pooled.zeros / finite));
    const float largest = abs_max.max.empty() ? kNone : abs_max.max.front();
    answer.abs_max.push_back(largest);
    for (int bin = all.first_bin; bin < all.end_bin(); ++bin) {
      const bool is_held = bin >= pooled.first_bin && bin < pooled.end_bin();
      answer.shares.push_back(is_held ? static_cast<float>(pooled.counts[bin - pooled.first_bin] / finite)
                                      : 0);
    }
    for (const double fraction : answer.fractions) {
      const double quantile = quantile_of(pooled, fraction * non_zero);
      answer.quantiles.push_back(quantile > largest ? largest : static_cast<float>(quantile));
    }
  }
}

}  // namespace

query::Grid read_grid(const Attempts& attempts, const query::GridQuery& query) {
  query::Grid grid;
  std::vector<RowMap> maps = choose_rows(attempts, query.name, grid.tensors);
  if (grid.tensors.empty()) return grid;
  const std::uint64_t room = std::max<std::uint64_t>(2, query::kMaxGridCells / grid.tensors.size());
  const auto zoom = zoom_for(attempts, query.range, std::min(query.buckets, room));
  if (!zoom) return grid;

  grid.width = zoom->width();
  Columns<GridValues> columns(*zoom);
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    Database& database = attempts[i]->database();
    const auto take = [&](const Column& digest, std::string_view metric, std::string_view non_finite) {
      GridValues& values = columns.at(digest);
      maps[i].take(metric, values.metric);
      if (!Extremes::is_all_zero(non_finite)) maps[i].take(non_finite, values.non_finite);
    };
    Walk(database, *zoom, part_of(database, query.metric), part_of(database, "non_finite_count"), take).run();
  }
  fill(grid, columns);
  return grid;
}

query::Distribution read_distribution(const Attempts& attempts, const query::DistributionQuery& query) {
  query::Distribution answer{.fractions = {query::kBandFractions.begin(), query::kBandFractions.end()}};
  const auto zoom = zoom_for(attempts, query.range, query.buckets);
  if (!zoom) return answer;

  answer.width = zoom->width();
  Columns<Pooled> columns(*zoom);
  for (Attempt* attempt : attempts) {
    const std::vector<TensorName> names = attempt->tensor_names();
    const std::size_t key = std::ranges::find_if(names,
                                                 [&](const TensorName& tensor) {
                                                   return tensor.kind == query.kind &&
                                                          query::reads_alike(tensor.name, query.name);
                                                 }) -
                            names.begin();
    if (key == names.size()) continue;
    RowMap map(names.size());
    map.add(key, 0);
    const auto take = [&](const Column& digest, std::string_view magnitudes, std::string_view abs_max) {
      Pooled& pooled = columns.at(digest);
      pooled.magnitudes.take(read_magnitudes(magnitudes, key % Digest::kKeysInPart));
      map.take(abs_max, pooled.abs_max);
    };
    const std::size_t part = Digest::kFirstMagnitudesPart + key / Digest::kKeysInPart;
    Walk(attempt->database(), *zoom, part, part_of(attempt->database(), "abs_max"), take).run();
  }
  fill(answer, columns);
  return answer;
}

}  // namespace monitor::history
