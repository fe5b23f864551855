// What a step's tensors and scalars are. Most steps share the schema of the one before.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/dtype.hpp"

namespace monitor::model {

enum class TensorKind : std::uint8_t {
  gradient = 0,
  weight = 1,
  activation = 2,
  optimizer_state = 3,
  local_gradient = 4
};

constexpr bool is_tensor_kind(std::int64_t number) {
  return number >= 0 && number <= static_cast<int>(TensorKind::local_gradient);
}

constexpr std::string_view name_of(TensorKind kind) {
  switch (kind) {
    case TensorKind::gradient:
      return "gradient";
    case TensorKind::weight:
      return "weight";
    case TensorKind::activation:
      return "activation";
    case TensorKind::optimizer_state:
      return "optimizer_state";
    case TensorKind::local_gradient:
      return "local_gradient";
  }
  return "unknown";
}

struct TensorInfo {
  std::string name;  // any bytes but NUL
  kernels::DType dtype = kernels::DType::float32;
  TensorKind kind = TensorKind::gradient;
  bool absent = false;  // the trainer had no values for it, so it has no figures
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> global_shape;  // these two are empty for a whole tensor
  std::vector<std::int64_t> shard_offset;
  bool is_replica = false;   // another rank owns these values
  bool is_presumed = false;  // and that is only the default for a whole tensor, not the trainer's word

  bool operator==(const TensorInfo&) const = default;
};

struct Schema {
  std::vector<TensorInfo> tensors;
  std::vector<std::string> scalar_names;

  bool operator==(const Schema&) const = default;
};

}  // namespace monitor::model
