#include "libmonitor/client/allocations.hpp"

#include <format>

#include "libmonitor/client/error.hpp"
#include "libmonitor/protocol/codec.hpp"

namespace monitor::client {
namespace {

// Long enough that buffers used in rotation stay mapped.
constexpr std::uint64_t kUnusedSteps = 256;

}  // namespace

void Allocations::update(const Description& description, std::uint64_t sequence, std::uint64_t passed) {
  // The trainer may have freed one without telling us, and even have got the same address again.
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const auto now = space_.find(entry->first);
    const bool alive = now && now->generation == entry->second.region.generation;
    entry = alive && entry->second.last_used + kUnusedSteps > passed ? std::next(entry) : retire(entry);
  }
  ++steps_since_new_;
  if (inputs_version_ != description.inputs_version()) locate_all(description);
  for (Entry* entry : used_) entry->last_used = std::max(sequence, passed);
}

void Allocations::release(const void* address) {
  if (const auto entry = holding(address); entry != entries_.end()) retire(entry);
}

std::size_t Allocations::total_bytes() const {
  std::size_t total = 0;
  for (const auto& [base, entry] : entries_) total += entry.region.bytes;
  return total;
}

bool Allocations::export_all() {
  if (!exportable_ || !encoded_plan_.empty()) return exportable_;
  for (Entry* entry : used_) {
    if (!entry->exported) entry->exported = space_.export_region(entry->region);
    if (!entry->exported) return exportable_ = false;
    exports_.push_back(&*entry->exported);
    plan_.allocations.push_back(entry->exported->allocation);
  }
  encoded_plan_ = protocol::encode(plan_);
  ++plan_version_;
  return true;
}

Allocations::Entries::iterator Allocations::holding(const void* address) {
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin()) return entries_.end();
  const Region& region = std::prev(after)->second.region;
  return address < region.base + region.bytes ? std::prev(after) : entries_.end();
}

Allocations::Entries::iterator Allocations::retire(Entries::iterator entry) {
  if (entry->second.exported) retired_.push_back(entry->second.region.generation);
  inputs_version_ = 0;
  return entries_.erase(entry);
}

void Allocations::locate_all(const Description& description) {
  inputs_version_ = 0;
  used_.clear();
  exports_.clear();
  encoded_plan_.clear();
  plan_ = {};
  exportable_ = true;
  for (const auto& [view, in_totals] : description.inputs()) {
    const std::string& name = description.schema().tensors[plan_.tensors.size()].name;
    plan_.tensors.push_back({.dtype = static_cast<std::uint16_t>(view.dtype),
                             .in_totals = static_cast<std::uint16_t>(in_totals),
                             .layout = view.layout});
    if (view.layout.count() > 0) locate(view, name, plan_.tensors.back());
  }
  inputs_version_ = description.inputs_version();
}

void Allocations::locate(const kernels::TensorView& view, const std::string& name,
                         protocol::PlannedTensor& planned) {
  auto found = holding(view.data);
  if (found == entries_.end()) {
    const auto region = space_.find(view.data);
    if (!region) {
      if (!space_.can_read(view.data))
        bad_argument(std::format("tensor '{}': its data is not on its device", name));
      exportable_ = false;
      return;
    }
    found = entries_.emplace(region->base, Entry{*region}).first;
    steps_since_new_ = 0;
  }
  Entry& entry = found->second;
  if (entry.place >= used_.size() || used_[entry.place] != &entry) {
    entry.place = used_.size();
    used_.push_back(&entry);
  }
  planned.allocation = entry.place;
  planned.offset = static_cast<const std::byte*>(view.data) - entry.region.base;
  if (!protocol::fits(planned, entry.region.bytes)) {
    bad_argument(
        std::format("tensor '{}': it reaches outside its allocation of {} bytes", name, entry.region.bytes));
  }
}

}  // namespace monitor::client
