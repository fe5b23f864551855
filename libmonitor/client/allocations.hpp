// The allocations that a run's tensors lie in, and their cached exports.
#pragma once

#include <map>
#include <vector>

#include "libmonitor/client/address_space.hpp"
#include "libmonitor/client/description.hpp"

namespace monitor::client {

class Allocations {
 public:
  explicit Allocations(const AddressSpace& space) : space_(space) {}

  // Finds the step's tensors, and throws for one that the device cannot read. `sequence` is this step's, and
  // `passed` the last that the device has finished.
  void update(const Description& description, std::uint64_t sequence, std::uint64_t passed);

  // Forgets the allocation that holds this address.
  void release(const void* address);

  // The generations that were freed, released or long unused since the last call. The worker must unmap them.
  std::vector<std::uint64_t> take_retired() { return std::exchange(retired_, {}); }

  [[nodiscard]] bool exportable() const { return exportable_; }
  [[nodiscard]] std::uint64_t steps_since_new() const { return steps_since_new_; }
  [[nodiscard]] std::size_t count() const { return used_.size(); }
  [[nodiscard]] std::size_t total_bytes() const;

  // Exports what has not been yet. False when that fails; otherwise the next two are valid.
  bool export_all();
  [[nodiscard]] const std::vector<const Export*>& exports() const { return exports_; }
  [[nodiscard]] std::span<const std::byte> encoded_plan() const { return encoded_plan_; }
  [[nodiscard]] std::uint64_t plan_version() const { return plan_version_; }

 private:
  struct Entry {
    Region region;
    std::uint64_t last_used = 0;
    std::uint32_t place = 0;  // in used_, if it is there
    std::optional<Export> exported;
  };
  using Entries = std::map<const void*, Entry>;

  Entries::iterator holding(const void* address);
  Entries::iterator retire(Entries::iterator entry);
  void locate_all(const Description& description);
  void locate(const kernels::TensorView& view, const std::string& name, protocol::PlannedTensor& planned);

  const AddressSpace& space_;
  Entries entries_;
  std::vector<std::uint64_t> retired_;
  std::uint64_t steps_since_new_ = 0;

  // Of the current inputs. An inputs_version_ of 0 says that they must be located again.
  std::uint64_t inputs_version_ = 0;
  std::vector<Entry*> used_;
  protocol::Plan plan_;
  bool exportable_ = false;
  std::vector<const Export*> exports_;
  std::vector<std::byte> encoded_plan_;
  std::uint64_t plan_version_ = 0;
};

}  // namespace monitor::client
