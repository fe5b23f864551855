// Every tensor that a run has had, under a number that lasts while schemas come and go.
#pragma once

#include <map>
#include <memory>

#include "libmonitor/model/schema.hpp"

namespace monitor::daemon {

class Roster {
 public:
  static constexpr std::uint32_t kNowhere = ~std::uint32_t{0};

  struct Tensor {
    std::string name;
    model::TensorKind kind = model::TensorKind::gradient;

    auto operator<=>(const Tensor&) const = default;
  };

  Roster() = default;
  explicit Roster(const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : tensors) enrol(tensor);
  }

  // Finds the places of the tensors in this schema, and enrols the new ones.
  void place(const std::shared_ptr<const model::Schema>& schema) {
    if (schema == schema_) return;
    schema_ = schema;
    places_.assign(places_.size(), kNowhere);
    numbers_by_place_.resize(schema->tensors.size(), kNowhere);
    for (std::uint32_t place = 0; place < schema->tensors.size(); ++place) {
      const model::TensorInfo& info = schema->tensors[place];
      // Most new schemas differ only in which tensors are absent.
      std::uint32_t& number = numbers_by_place_[place];
      if (number == kNowhere || tensors_[number].kind != info.kind || tensors_[number].name != info.name) {
        number = enrol({info.name, info.kind});
      }
      if (!info.absent) places_[number] = place;
    }
  }

  [[nodiscard]] const std::vector<Tensor>& tensors() const { return tensors_; }

  // In the latest schema. kNowhere for a tensor that is absent or left out.
  [[nodiscard]] std::uint32_t place_of(std::uint32_t number) const { return places_[number]; }

 private:
  std::uint32_t enrol(const Tensor& tensor) {
    const auto [entry, is_new] = numbers_.try_emplace(tensor, tensors_.size());
    if (is_new) {
      tensors_.push_back(tensor);
      places_.push_back(kNowhere);
    }
    return entry->second;
  }

  std::vector<Tensor> tensors_;
  std::map<Tensor, std::uint32_t> numbers_;
  std::shared_ptr<const model::Schema> schema_;
  std::vector<std::uint32_t> places_;
  std::vector<std::uint32_t> numbers_by_place_;
};

}  // namespace monitor::daemon
