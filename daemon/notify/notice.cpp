#include "daemon/notify/notice.hpp"

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::daemon::notify {

std::string line_of(const Notice& notice) {
  const model::RunInfo& run = notice.run;
  const std::string rank = run.job == run.id && run.rank == 0 ? "" : formatted("rank {} ", run.rank);
  return model::printable(
      formatted("{} ({}on {}): {}", run.name, rank, run.host, model::line_of(notice.alert)));
}

std::string json_of(const Notice& notice) {
  using query::to_json;
  const model::RunInfo& run = notice.run;
  return formatted(
      R"({{"run":{{"id":{},"name":{},"job":{},"attempt":{},"rank":{},"host":{},"pid":{}}},"alert":{}}})",
      to_json(run.id), to_json(run.name), to_json(run.job), run.attempt, run.rank, to_json(run.host), run.pid,
      to_json(notice.alert));
}

}  // namespace monitor::daemon::notify
