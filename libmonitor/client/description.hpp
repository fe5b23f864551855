// Checks what the trainer says of a step, and notices how it differs from the step before.
#pragma once

#include <monitor/monitor.h>

#include <optional>
#include <span>
#include <vector>

#include "kernels/core/scan.hpp"
#include "libmonitor/client/known_tensors.hpp"
#include "libmonitor/model/schema.hpp"

namespace monitor::client {

class Description {
 public:
  // Before the first step. The first rank of a job owns the whole tensors whose role is left open.
  void set_first_rank(bool is_first) { is_first_rank_ = is_first; }

  // Throws for a step that is not valid, and then keeps the one before.
  void update(const monitor_step_info& step);

  [[nodiscard]] std::optional<monitor_device> device() const { return device_; }  // empty with no tensors
  [[nodiscard]] const model::Schema& schema() const { return schema_; }
  [[nodiscard]] std::span<const std::byte> encoded_schema() const { return encoded_schema_; }
  [[nodiscard]] std::span<const kernels::ScanInput> inputs() const { return inputs_; }
  [[nodiscard]] std::uint64_t scanned_bytes() const { return scanned_bytes_; }
  [[nodiscard]] std::size_t detail_bytes() const { return detail_bytes_; }

  // These rise, from 1, whenever the schema or the inputs change.
  [[nodiscard]] std::uint64_t schema_version() const { return schema_version_; }
  [[nodiscard]] std::uint64_t inputs_version() const { return inputs_version_; }

 private:
  bool follow_addresses(std::span<const monitor_tensor> tensors);
  void replace_schema(const monitor_step_info& step);

  bool is_first_rank_ = true;
  bool is_reduced_ = false;
  std::optional<monitor_device> device_;
  KnownTensors known_;
  model::Schema schema_;
  std::vector<std::byte> encoded_schema_;
  std::vector<kernels::ScanInput> inputs_;
  std::vector<kernels::ScanInput> next_inputs_;
  std::uint64_t scanned_bytes_ = 0;
  std::size_t detail_bytes_ = 0;
  std::uint64_t schema_version_ = 0;
  std::uint64_t inputs_version_ = 0;
};

// Returns the name, or throws when it is null, empty or too long.
std::string_view checked_name(const char* name, const char* of_what);

inline bool same_device(monitor_device a, monitor_device b) {
  return a.type == b.type && (a.type == MONITOR_HOST || a.index == b.index);
}

}  // namespace monitor::client
