// All that the daemon said about one view. What only some panels show, they ask for through errands.hpp.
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
  bool is_overdue = false;          // the daemon has not yet answered a question of some seconds ago
  std::string problem;              // why the connection is lost, or the run cannot be shown
  std::vector<std::string> absent;  // why some of several daemons are left out

  // While the connection is lost, these keep what was last known.
  std::vector<query::RunRow> runs;  // oldest first
  std::optional<query::RunRow> run;
  std::uint64_t revision = 0;  // grows when the run has news
  query::Series series;
  std::vector<query::Alert> alerts;
  std::vector<query::ScaleDecision> decisions;
  std::optional<query::StepRow> step;
  query::StepTensors tensors;  // without histograms
  std::uint64_t tensors_revision = 0;
  std::optional<query::TensorRow> tensor;  // the selected one, with its histogram

  // A listed run by its id, or the newest of a name. Null when there is none.
  [[nodiscard]] const query::RunRow* find_run(const std::string& id_or_name) const;

  [[nodiscard]] bool live() const {
    return run && (run->state == query::RunState::running || run->state == query::RunState::stalled);
  }
};

query::StepRange range_of(const View& view);

// Asks only for what has changed since `known`, and returns nothing when nothing has. The list of runs, which
// may be long, is read again only on `relist`. Blocks, and reports every failure in the snapshot.
std::optional<Snapshot> refresh(const query::Client& client, const View& view, const Snapshot& known,
                                bool relist);

// What is known, marked as stale for this reason. Returns nothing when that is no news.
std::optional<Snapshot> lose_connection(const View& view, const Snapshot& known, const std::string& reason);

}  // namespace monitor::gui
