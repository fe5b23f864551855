// A few hundred steps of one attempt, read from the history as one track for each figure.
#pragma once

#include <cmath>

#include "daemon/history/reader.hpp"

namespace monitor::explain {

struct Sample {
  double value = NAN;  // of a tensor, the norm of its finite elements
  bool non_finite = false;
  bool is_known = false;  // or else `value` is at best typical of the steps around, whose detail was thinned
  float span = 0;         // and then this is the greatest of their norms over the least
};

enum class Role : std::uint8_t { loss, norm, scalar, gradient, activation, other_tensor };

struct Track {
  std::string name;
  Role role = Role::loss;
  std::vector<Sample> samples;  // one for each step

  [[nodiscard]] bool is_tensor() const { return role >= Role::gradient; }
};

struct Window {
  std::vector<model::StepSummary> steps;  // by rising number; of a number recorded twice, the later
  std::vector<Track> tracks;      // the loss, the norm, the scalars, then the tensors in the run's order
  std::vector<bool> has_tensors;  // for each step

  // Of the first step with at least this number, or else steps.size().
  [[nodiscard]] std::size_t place_of(std::int64_t step) const;
};

class Source {
 public:
  Source(const history::Reader& reader, const query::AttemptRow& attempt);

  [[nodiscard]] const history::Reader& reader() const { return reader_; }
  [[nodiscard]] const query::AttemptRow& attempt() const { return attempt_; }

  // How far step numbers lie apart, on average.
  [[nodiscard]] std::int64_t stride() const { return stride_; }

  // About so many recorded steps before and after `step`.
  [[nodiscard]] Window window(std::int64_t step, std::int64_t before, std::int64_t after) const;

  [[nodiscard]] std::optional<history::StoredStep> step(std::int64_t number, history::Depth depth) const;
  [[nodiscard]] std::optional<model::StepSummary> step_after(std::uint64_t sequence) const;

 private:
  void add_tensors(Window& window) const;

  const history::Reader& reader_;
  query::AttemptRow attempt_;
  std::int64_t stride_;
};

}  // namespace monitor::explain
