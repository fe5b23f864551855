#include "libmonitor/client/allocations.hpp"

#include "kernels/core/formatted.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/protocol/codec.hpp"

namespace monitor::client {
namespace {

// Long enough that buffers used in rotation stay mapped.
constexpr std::uint64_t kUnusedSteps = 256;
constexpr std::uint64_t kUnusedCheckInterval = 16;  // steps
// The worker takes milliseconds to unmap one, and has a step's deadline to meet meanwhile.
constexpr int kMostExpiries = 16;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }
const void* pointer_to(std::uintptr_t address) { return reinterpret_cast<const void*>(address); }

}  // namespace

void Allocations::update(const Description& description, std::uint64_t sequence, std::uint64_t passed) {
  ++updates_;
  ++steps_since_new_;
  const bool unchanged = inputs_version_ == description.inputs_version() &&
                         std::ranges::all_of(used_, [&](Entry* entry) { return is_current(*entry); });
  if (!unchanged) locate_all(description);
  for (Entry* entry : used_) entry->last_used = std::max(sequence, passed);
  // A trainer that has taken new memory is likely to have freed some.
  if (steps_since_new_ == 0 || updates_ % kUnusedCheckInterval == 0) retire_unused(passed);
}

void Allocations::release(const void* address) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const Region& region = entry->second.region;
    const Range& whole = region.is_chunk() ? region.reservation : region.range;
    entry = whole.holds(number_of(address)) ? retire(entry) : std::next(entry);
  }
}

bool Allocations::export_all() {
  if (!exportable_ || !encoded_plan_.empty()) return exportable_;
  // Resized and assigned to, so that a step whose tensors have moved allocates next to nothing.
  plan_.allocations.resize(whole_count_);
  for (Entry* entry : used_) {
    if (!entry->region.is_chunk()) {
      if (!entry->handle) entry->handle = space_.handle_of(entry->region);
      if (!entry->handle) return exportable_ = false;
      plan_.allocations[entry->place].generation = entry->generation;
      plan_.allocations[entry->place].handles = {*entry->handle};
    }
    entry->exported = true;
    exports_.push_back(entry);
  }
  encoded_plan_ = protocol::encode(plan_);
  ++plan_version_;
  return true;
}

bool Allocations::is_current(Entry& entry) {
  if (entry.checked_in != updates_ && space_.is_current(entry.region)) entry.checked_in = updates_;
  return entry.checked_in == updates_;
}

Allocations::Entries::iterator Allocations::first_ending_after(std::uintptr_t address) {
  const auto after = entries_.upper_bound(address);
  const bool before_holds = after != entries_.begin() && std::prev(after)->second.region.range.holds(address);
  return before_holds ? std::prev(after) : after;
}

Allocations::Entries::iterator Allocations::retire(Entries::iterator entry) {
  if (entry->second.exported) retired_.push_back(entry->second.generation);
  if (is_used(entry->second)) inputs_version_ = 0;
  total_bytes_ -= entry->second.region.range.bytes;
  return entries_.erase(entry);
}

void Allocations::retire_unused(std::uint64_t passed) {
  int expiries = 0;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool expires = entry->second.last_used + kUnusedSteps <= passed && ++expiries <= kMostExpiries;
    entry = expires || !is_current(entry->second) ? retire(entry) : std::next(entry);
  }
}

void Allocations::locate_all(const Description& description) {
  inputs_version_ = 0;
  located_in_ = updates_;
  used_.clear();
  whole_count_ = 0;
  exports_.clear();
  encoded_plan_.clear();
  plan_.tensors.clear();
  exportable_ = true;
  for (const auto& [view, in_totals, in_norm] : description.inputs()) {
    const std::string& name = description.schema().tensors[plan_.tensors.size()].name;
    plan_.tensors.push_back({.dtype = static_cast<std::uint16_t>(view.dtype),
                             .in_totals = static_cast<std::uint8_t>(in_totals),
                             .in_norm = static_cast<std::uint8_t>(in_norm),
                             .layout = view.layout});
    if (view.layout.count() > 0) locate(view, name, plan_.tensors.back());
  }
  inputs_version_ = description.inputs_version();
}

void Allocations::locate(const kernels::TensorView& view, const std::string& name,
                         protocol::PlannedTensor& planned) {
  const Entry* entry = use(number_of(view.data), name);
  if (entry == nullptr) return;
  if (entry->region.is_chunk()) {
    planned.allocation = protocol::kInChunks;
    planned.offset = number_of(view.data);
    locate_chunks(*entry, view, name);
    return;
  }
  const Range& range = entry->region.range;
  planned.allocation = entry->place;
  planned.offset = number_of(view.data) - range.base;
  if (!protocol::fits(planned, range.bytes)) {
    bad_argument(formatted("tensor '{}': it reaches outside its allocation of {} bytes", name, range.bytes));
  }
}

// Finds all chunks between the tensor's lowest and highest element. `held` has its first.
void Allocations::locate_chunks(const Entry& held, const kernels::TensorView& view, const std::string& name) {
  const auto neighbour = [&](std::uintptr_t address) -> const Entry* {
    const auto known = first_ending_after(address);
    const bool is_known =
        known != entries_.end() && known->second.region.range.holds(address) && is_current(known->second);
    if (!is_known && !space_.is_mapped(pointer_to(address))) {
      bad_argument(formatted("tensor '{}': it reaches outside the memory that is mapped", name));
    }
    const Entry* entry = use(address, name);
    if (entry != nullptr && entry->region.reservation == held.region.reservation) return entry;
    exportable_ = false;  // the worker keeps only the chunks of one reservation side by side
    return nullptr;
  };
  const kernels::ByteExtent extent = kernels::byte_extent(view.layout, view.dtype).value();
  const auto first = static_cast<std::int64_t>(number_of(view.data));
  for (const Entry* low = &held;
       low != nullptr && std::cmp_greater(low->region.range.base, first + extent.begin);) {
    low = neighbour(low->region.range.base - 1);
  }
  for (const Entry* high = &held;
       high != nullptr && std::cmp_less(high->region.range.end(), first + extent.end);) {
    high = neighbour(high->region.range.end());
  }
}

// Adds the region that holds the address now to those of the step. Null if it cannot be exported.
Allocations::Entry* Allocations::use(std::uintptr_t address, const std::string& name) {
  auto found = first_ending_after(address);
  if (found == entries_.end() || !found->second.region.range.holds(address) || !is_current(found->second)) {
    const Lookup lookup = space_.find(pointer_to(address));
    if (!lookup.readable) bad_argument(formatted("tensor '{}': its data is not on its device", name));
    found = lookup.region ? add(*lookup.region) : entries_.end();
  }
  if (found == entries_.end()) {
    exportable_ = false;
    return nullptr;
  }
  Entry& entry = found->second;
  if (!is_used(entry)) {
    entry.used_in = located_in_;
    if (!entry.region.is_chunk()) entry.place = whole_count_++;
    used_.push_back(&entry);
  }
  return &entry;
}

// What lay in the region's place is gone, and the worker must hear that before it maps the region.
Allocations::Entries::iterator Allocations::add(const Region& region) {
  for (auto old = first_ending_after(region.range.base);
       old != entries_.end() && old->first < region.range.end();) {
    if (is_used(old->second)) return entries_.end();  // another thread has freed it during this very call
    old = retire(old);
  }
  steps_since_new_ = 0;
  total_bytes_ += region.range.bytes;
  Entry entry{{++generations_, region}};
  entry.checked_in = updates_;
  return entries_.emplace(region.range.base, entry).first;
}

}  // namespace monitor::client
