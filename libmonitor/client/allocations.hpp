// The regions that a run's tensors lie in, and their cached exports.
//
// The trainer frees and remaps without telling us, and may get the same address again. So no step uses a
// region before it has asked, in that step, whether the region is still current.
#pragma once

#include <map>
#include <vector>

#include "libmonitor/client/address_space.hpp"
#include "libmonitor/client/description.hpp"

namespace monitor::client {

struct Export {
  std::uint64_t generation = 0;  // the worker's name for the region
  Region region;
  std::optional<protocol::Handle> handle;  // a chunk has none
};

class Allocations {
 public:
  explicit Allocations(const AddressSpace& space) : space_(space) {}

  // Finds the step's tensors, and throws for one that the device cannot read. `sequence` is this step's, and
  // `passed` the last that the device has finished.
  void update(const Description& description, std::uint64_t sequence, std::uint64_t passed);

  // Forgets the allocation that holds this address, or all chunks of the reservation that does.
  void release(const void* address);

  // The generations that were freed, released or long unused since the last call. The worker must unmap them.
  std::vector<std::uint64_t> take_retired() { return std::exchange(retired_, {}); }

  [[nodiscard]] const AddressSpace& space() const { return space_; }
  [[nodiscard]] bool exportable() const { return exportable_; }
  [[nodiscard]] std::uint64_t steps_since_new() const { return steps_since_new_; }
  [[nodiscard]] std::size_t count() const { return used_.size(); }
  [[nodiscard]] std::size_t total_bytes() const { return total_bytes_; }

  // Exports what has not been yet. False when that fails; otherwise the next two are valid.
  bool export_all();
  [[nodiscard]] const std::vector<const Export*>& exports() const { return exports_; }
  [[nodiscard]] std::span<const std::byte> encoded_plan() const { return encoded_plan_; }
  [[nodiscard]] std::uint64_t plan_version() const { return plan_version_; }

 private:
  struct Entry : Export {
    std::uint64_t last_used = 0;   // a step's sequence number
    std::uint64_t checked_in = 0;  // an update's number
    std::uint64_t used_in = 0;     // the number of the update that put it in used_
    std::uint32_t place = 0;       // among the plan's allocations, if it is one
    bool exported = false;
  };
  using Entries = std::map<std::uintptr_t, Entry>;  // by base; they never overlap

  [[nodiscard]] bool is_used(const Entry& entry) const { return entry.used_in == located_in_; }
  bool is_current(Entry& entry);
  Entries::iterator first_ending_after(std::uintptr_t address);
  Entries::iterator retire(Entries::iterator entry);
  void retire_unused(std::uint64_t passed);

  void locate_all(const Description& description);
  void locate(const kernels::TensorView& view, const std::string& name, protocol::PlannedTensor& planned);
  void locate_chunks(const Entry& held, const kernels::TensorView& view, const std::string& name);
  Entry* use(std::uintptr_t address, const std::string& name);
  Entries::iterator add(const Region& region);

  const AddressSpace& space_;
  Entries entries_;
  std::size_t total_bytes_ = 0;
  std::vector<std::uint64_t> retired_;
  std::uint64_t generations_ = 0;
  std::uint64_t updates_ = 0;
  std::uint64_t steps_since_new_ = 0;

  // Of the current inputs. An inputs_version_ of 0 says that they must be located again.
  std::uint64_t inputs_version_ = 0;
  std::uint64_t located_in_ = 0;
  std::vector<Entry*> used_;
  std::uint32_t whole_count_ = 0;
  protocol::Plan plan_;
  bool exportable_ = false;
  std::vector<const Export*> exports_;
  std::vector<std::byte> encoded_plan_;
  std::uint64_t plan_version_ = 0;
};

}  // namespace monitor::client
