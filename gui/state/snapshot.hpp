// All that the daemon said about one view. Panels draw from this and never query.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gui/state/view.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::gui {

enum class Connection : std::uint8_t { connecting, connected, lost };

struct Snapshot {
  View view;
  Connection connection = Connection::connecting;
  std::string problem;  // why the connection is lost, or the run cannot be shown

  // While the connection is lost, these keep what was last known.
  std::vector<query::RunRow> runs;  // oldest first
  std::optional<query::RunRow> run;
  query::Series series;
  std::vector<query::Alert> alerts;
  std::optional<query::StepRow> step;
  query::StepTensors tensors;              // without histograms
  std::optional<query::TensorRow> tensor;  // the selected one, with its histogram

  [[nodiscard]] bool live() const {
    return run && (run->state == query::RunState::running || run->state == query::RunState::stalled);
  }
};

// Asks only for what has changed since `known`, and returns nothing when nothing has. The list of runs, which
// may be long, is read again only on `relist`. Blocks, and reports every failure in the snapshot.
std::optional<Snapshot> refresh(const query::Client& client, const View& view, const Snapshot& known,
                                bool relist);

}  // namespace monitor::gui
