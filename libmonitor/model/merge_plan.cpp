#include "libmonitor/model/merge_plan.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace monitor::model {
namespace {

const std::vector<std::int64_t>& whole_shape(const TensorInfo& tensor) {
  return tensor.global_shape.empty() ? tensor.shape : tensor.global_shape;
}

class Planner {
 public:
  explicit Planner(std::span<const RankStep> parts) : parts_(parts) {}

  // Gives every name its place first, so that the order is that of the ranks' own lists.
  void add_all() {
    for_each([&](const TensorInfo& tensor, Holder) { entry_for(tensor.name, tensor); });
    for (const bool replicas : {false, true}) {
      for_each([&](const TensorInfo& tensor, Holder holder) {
        if (!tensor.absent && tensor.is_replica == replicas) add(tensor, holder);
      });
    }
  }

  std::vector<Assembly> finish(bool is_complete) {
    std::vector<Assembly> assemblies;
    for (Entry& entry : entries_) {
      Assembly& assembly = assemblies.emplace_back(std::move(entry.assembly));
      auto& pieces = assembly.pieces;
      if (assembly.is_stacked) assembly.whole.shape.insert(assembly.whole.shape.begin(), std::ssize(pieces));
      if (!is_complete || pieces.empty()) continue;
      assembly.counts = std::ranges::any_of(pieces, &Piece::is_owned);
      if (assembly.counts) std::erase_if(pieces, [](const Piece& piece) { return !piece.is_owned; });
    }
    return assemblies;
  }

 private:
  using Place = std::pair<std::vector<std::int64_t>, std::vector<std::int64_t>>;  // offset and shape

  struct Entry {
    Assembly assembly;
    std::map<Place, std::size_t> pieces;
  };

  void for_each(auto visit) const {
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const auto& tensors = parts_[part].record.schema->tensors;
      for (std::size_t place = 0; place < tensors.size(); ++place) {
        if (tensors[place].kind != TensorKind::local_gradient) visit(tensors[place], Holder{part, place});
      }
    }
  }

  Entry& entry_for(const std::string& name, const TensorInfo& tensor) {
    const auto [found, is_new] = places_.try_emplace(name, entries_.size());
    if (is_new) entries_.push_back({{{name, tensor.dtype, tensor.kind, true, whole_shape(tensor)}}});
    return entries_[found->second];
  }

  void add(const TensorInfo& tensor, Holder holder) {
    std::string name = tensor.name;
    while (!try_to_add(entry_for(name, tensor), tensor, holder)) {
      name += "@" + std::to_string(parts_[holder.part].rank);
    }
  }

  static bool try_to_add(Entry& entry, const TensorInfo& tensor, Holder holder) {
    Assembly& assembly = entry.assembly;
    TensorInfo& whole = assembly.whole;
    if (whole.absent) whole = {whole.name, tensor.dtype, tensor.kind, false, whole_shape(tensor)};
    if (whole.kind != tensor.kind || whole.shape != whole_shape(tensor)) return false;
    if (std::ranges::contains(tensor.shape, 0)) return true;

    Place place{tensor.shard_offset, tensor.shape};
    place.first.resize(tensor.shape.size());
    const auto [known, is_new] = entry.pieces.try_emplace(std::move(place), assembly.pieces.size());
    if (!is_new && tensor.is_replica) {
      assembly.pieces[known->second].holders.push_back(holder);
      return true;
    }
    if (!is_new) {
      if (tensor.shape != whole.shape || entry.pieces.size() > 1) return false;
      assembly.is_stacked = true;
    }
    // A tensor that rank 0 lacks, such as a later pipeline stage's, is no replica after all.
    assembly.pieces.push_back(
        {{holder}, !tensor.is_replica || (tensor.is_presumed && assembly.pieces.empty())});
    return true;
  }

  std::span<const RankStep> parts_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace

std::vector<Assembly> plan_merge(std::span<const RankStep> parts, bool is_complete) {
  Planner planner(parts);
  planner.add_all();
  return planner.finish(is_complete);
}

}  // namespace monitor::model
