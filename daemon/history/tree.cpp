#include "daemon/history/tree.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "daemon/history/database.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::history {
namespace {

// A node ends where the step number passes a multiple of 8^(level + 1), so that its entries fit buckets whose
// width is a power of two. The bounds keep the tree in shape when step numbers leap, stand still or go back.
constexpr int kFanOutBits = 3;
constexpr std::size_t kFewestEntries = 4;
constexpr std::size_t kMostEntries = 16;

// Every digest has room for every key, so a run that keeps inventing names must run out of them.
constexpr std::size_t kSpareKeys = 4096;
constexpr std::size_t kKeysForTensor = 3;

constexpr std::uint64_t kRowBytes = 16;  // about what SQLite adds to a row

float narrowed(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value, -kLargest, kLargest));
}

}  // namespace

TreeWriter::TreeWriter(Database& database) {
  if (database.execAndGet("SELECT count(*) FROM metrics").getInt() == 0) {
    std::size_t part = 0;
    for (const model::TensorMetric& metric : model::tensor_metrics()) {
      if (query::has_trend(metric.name))
        database.change("INSERT INTO metrics VALUES (?, ?)", part++, std::string(metric.name));
    }
  }
  load_names(database);
  load_open_nodes(database);
}

void TreeWriter::load_names(Database& database) {
  for (Statement row(database, "SELECT name FROM metrics ORDER BY part"); row.executeStep();) {
    metrics_.push_back(model::find_tensor_metric(row.text(0)));
  }
  for (Statement row(database, "SELECT name, kind FROM tensors ORDER BY key"); row.executeStep();) {
    keys_.emplace(Name{row.text(0), static_cast<model::TensorKind>(row.integer(1))}, keys_.size());
  }
}

void TreeWriter::load_open_nodes(Database& database) {
  Statement parts(database, "SELECT id, data FROM parts WHERE id >= ? AND id < ? ORDER BY id");
  for (Statement row(database, "SELECT id, level, entries FROM nodes WHERE tier = 'open'");
       row.executeStep();) {
    OpenNode& open = open_at(row.count(1) % (1 << kLevelBits));
    open.node.entries = read_stretches(row.blob(2));
    const std::uint64_t first_part = part_id(row.count(0), 0);
    for (parts.with(first_part, part_id(row.count(0) + 1, 0)); parts.executeStep();) {
      open.node.parts.resize(parts.count(0) - first_part);
      open.node.parts.emplace_back(parts.blob(1));
    }
    Digest entry;
    for (std::size_t i = 0; i < open.node.entries.size(); ++i) {
      entry.read(open.node.parts, i, keys_.size());
      entry.stretch = open.node.entries[i];
      open.whole.take(entry);
    }
  }
}

TreeWriter::OpenNode& TreeWriter::open_at(std::size_t level) {
  while (open_.size() <= level) open_.push_back({.node = {.level = open_.size()}});
  return open_[level];
}

void TreeWriter::OpenNode::append(const Digest& entry) {
  entry.write(node.parts, node.entries.size());
  node.entries.push_back(entry.stretch);
  whole.take(entry);
  is_stored = false;
}

bool TreeWriter::OpenNode::ends_before(std::int64_t step) const {
  const auto shift = std::min<std::size_t>(kFanOutBits * (node.level + 1), 63);
  const std::int64_t last = whole.stretch.max_step;
  const bool is_boundary = step < last || step >> shift != last >> shift;
  return node.entries.size() >= (is_boundary ? kFewestEntries : kMostEntries);
}

void TreeWriter::find_keys(const std::shared_ptr<const model::Schema>& schema) {
  if (schema == schema_) return;
  schema_ = schema;
  schema_keys_.clear();
  most_tensors_ = std::max(most_tensors_, schema->tensors.size());
  for (const model::TensorInfo& tensor : schema->tensors) {
    Name name{tensor.name, tensor.kind};
    auto known = keys_.find(name);
    if (known == keys_.end() && keys_.size() < kSpareKeys + kKeysForTensor * most_tensors_) {
      new_keys_.emplace_back(keys_.size(), name);
      known = keys_.emplace(std::move(name), keys_.size()).first;
    }
    schema_keys_.push_back(known == keys_.end() ? std::nullopt : std::optional(known->second));
  }
}

void TreeWriter::digest(const model::StepRecord& record) {
  find_keys(record.schema);
  step_.stretch = {record.sequence, record.sequence, record.step, record.step, 1};
  step_.metrics.resize(metrics_.size());
  for (Extremes& metric : step_.metrics) metric.min.assign(keys_.size(), NAN);
  step_.magnitudes.resize(keys_.size());
  for (Magnitudes& tensor : step_.magnitudes) tensor.clear();

  for (std::size_t place = 0; place < record.tensors.size(); ++place) {
    const model::TensorInfo& tensor = record.schema->tensors[place];
    const model::TensorResult& result = record.tensors[place];
    const auto key = schema_keys_[place];
    if (tensor.absent || !key) continue;
    const double divisor = divisor_for(tensor, record.scale_before);
    const kernels::Figures figures = figures_of(result.partial, divisor);
    const model::TensorFacts facts{tensor, result, divisor, &figures};
    for (std::size_t part = 0; part < metrics_.size(); ++part) {
      if (metrics_[part] != nullptr) step_.metrics[part].min[*key] = narrowed(metrics_[part]->read(facts));
    }
    if (divisor != 1 && divisor != unscaled_.divisor()) unscaled_ = Unscaling(divisor);
    step_.magnitudes[*key].take(result, divisor == 1 ? as_stored_ : unscaled_);
  }
  for (Extremes& metric : step_.metrics) metric.max = metric.min;
}

void TreeWriter::add(const model::StepRecord& record) {
  for (std::size_t level = 0; open_at(level).ends_before(record.step); ++level) {
    OpenNode full = std::exchange(open_[level], {.node = {.level = level}});
    open_at(level + 1).append(full.whole);
    closed_.push_back(std::move(full.node));
  }
  digest(record);
  open_.front().append(step_);
}

std::uint64_t TreeWriter::store_node(Database& database, const Node& node, const char* tier) {
  const std::uint64_t first_sequence = node.entries.front().first_sequence;
  const std::uint64_t id = node_id(first_sequence, node.level);
  std::string entries;
  Encoder{entries}(node.entries);
  std::uint64_t bytes = entries.size();
  for (std::size_t part = 0; part < node.parts.size(); ++part) {
    if (node.parts[part].empty()) continue;
    database.change("REPLACE INTO parts VALUES (?, ?)", part_id(id, part), Blob{node.parts[part]});
    bytes += node.parts[part].size() + kRowBytes;
  }
  database.change("REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)", id, node.level, first_sequence,
                  node.entries.back().last_sequence, bytes, std::string(tier), Blob{entries});
  return bytes;
}

std::vector<TreeWriter::ClosedNode> TreeWriter::store(Database& database) const {
  for (const auto& [key, name] : new_keys_) {
    database.change("INSERT INTO tensors VALUES (?, ?, ?)", key, name.first, static_cast<int>(name.second));
  }
  std::vector<ClosedNode> closed;
  closed.reserve(closed_.size());
  for (const Node& node : closed_) closed.push_back({node.level, store_node(database, node, "recent")});
  for (const OpenNode& open : open_) {
    if (!open.is_stored) store_node(database, open.node, "open");
  }
  return closed;
}

void TreeWriter::note_committed() {
  new_keys_.clear();
  closed_.clear();
  for (OpenNode& open : open_) open.is_stored = true;
}

}  // namespace monitor::history
