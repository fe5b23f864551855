// Lets Prometheus compare replicas that are on different nodes, and scraped at different steps.
#pragma once

#include <boost/container_hash/hash.hpp>

#include "libmonitor/model/record.hpp"

namespace monitor::daemon::notify {

// Of one rank's gradients over a fixed range of step numbers.
struct Checksum {
  static constexpr std::int64_t kSteps = 256;

  std::int64_t last_step = -1;
  std::size_t layout = 0;  // alike for ranks that hold the same elements
  std::size_t value = 0;
  bool is_replica = true;  // of every gradient
};

class Checksums {
 public:
  // Only counts and extremes enter, since the last bits of a sum depend on the device.
  void add(const model::StepRecord& record) {
    if (record.step % Checksum::kSteps == 0) open_ = Checksum{record.step - 1};
    if (open_ && (record.step != ++open_->last_step || record.tensors.empty())) open_.reset();
    if (!open_) return;
    for (std::size_t place = 0; place < record.tensors.size(); ++place) {
      const model::TensorInfo& tensor = record.schema->tensors[place];
      if (tensor.kind != model::TensorKind::gradient) continue;
      const auto& [partial, bins] = record.tensors[place];
      open_->is_replica = open_->is_replica && tensor.is_replica;
      if (record.step % Checksum::kSteps == 0)
        boost::hash_combine(open_->layout, std::tie(tensor.name, tensor.shape, tensor.shard_offset));
      boost::hash_combine(open_->value, std::tie(partial.zero_count, partial.first_non_finite, partial.argmin,
                                                 partial.argmax, partial.min, partial.max));
      if (bins)
        boost::hash_combine(open_->value, std::string_view(reinterpret_cast<const char*>(bins->data()),
                                                           bins->size() * sizeof(kernels::BinCount)));
    }
    if ((record.step + 1) % Checksum::kSteps == 0) latest_ = open_;
  }

  // Of the last range of which every step had its detail.
  [[nodiscard]] const std::optional<Checksum>& latest() const { return latest_; }

 private:
  std::optional<Checksum> open_;
  std::optional<Checksum> latest_;
};

}  // namespace monitor::daemon::notify
