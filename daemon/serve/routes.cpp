#include "daemon/serve/routes.hpp"

#include <unistd.h>

#include <charconv>

#include "daemon/config/config.hpp"
#include "daemon/explain/explain.hpp"
#include "daemon/history/reader.hpp"
#include "daemon/jobs/sources.hpp"
#include "daemon/runs/replay.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"
#include "libmonitor/model/metrics.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/query/json.hpp"
#include "libmonitor/query/unfinished.hpp"

namespace monitor::daemon {
namespace {

using history::Reader;
using query::to_json;

constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kDefaultBuckets = 1024;

class BadRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::optional<std::string> text(const Request& request, const std::string& key) {
  const auto found = request.parameters.find(key);
  return found == request.parameters.end() ? std::nullopt : std::optional(found->second);
}

std::string required(const Request& request, const std::string& key) {
  if (auto value = text(request, key)) return *value;
  throw BadRequest(formatted("{} needs the parameter '{}'", request.path, key));
}

std::optional<std::int64_t> integer(const Request& request, const std::string& key,
                                    std::int64_t least = kLeast, std::int64_t most = kMost) {
  const auto digits = text(request, key);
  if (!digits) return std::nullopt;
  std::int64_t value = 0;
  const char* end = digits->data() + digits->size();
  const auto [stop, error] = std::from_chars(digits->data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    throw BadRequest(
        formatted("{} is '{}', but must be a whole number from {} to {}", key, *digits, least, most));
  }
  return value;
}

std::uint64_t count(const Request& request, const std::string& key, std::int64_t otherwise,
                    std::int64_t least = 0, std::int64_t most = kMost) {
  return static_cast<std::uint64_t>(integer(request, key, least, most).value_or(otherwise));
}

std::optional<std::int32_t> attempt(const Request& request) {
  return integer(request, "attempt", 0, std::numeric_limits<std::int32_t>::max());
}

std::uint64_t buckets(const Request& request) {
  return count(request, "buckets", kDefaultBuckets, 2, query::kMaxBuckets);
}

std::string trend_metric(const Request& request) {
  std::string name = text(request, "metric").value_or(query::GridQuery().metric);
  if (model::find_tensor_metric(name) != nullptr && query::has_trend(name)) return name;
  const std::string known =
      separated(model::tensor_metrics() | std::views::transform(&model::TensorMetric::name) |
                std::views::filter(query::has_trend));
  throw BadRequest(formatted("metric is '{}', but must be one of {}", name, known));
}

query::StepRange range(const Request& request) {
  return {integer(request, "from").value_or(kLeast), integer(request, "to").value_or(kMost),
          attempt(request)};
}

Peers peers(const Request& request) {
  Peers sockets;
  const auto [first, end] = request.parameters.equal_range("peer");
  for (auto each = first; each != end; ++each) sockets.push_back(each->second);
  return sockets;
}

Jobs::Opened opened(const Served& served, const Request& request) {
  return served.jobs.read(required(request, "run"), peers(request));
}

query::Form form(const Request& request) {
  return count(request, "packed", 0, 0, 1) == 1 ? query::Form::packed : query::Form::plain;
}

// The reader is closed before the JSON is written, so the run's writer waits as little as it can.
template <class Result, class... Parameters, class... Arguments>
Result result_of(const Served& served, const Request& request, Result (Reader::*ask)(Parameters...) const,
                 const Arguments&... arguments) {
  const std::vector<std::filesystem::path> files = opened(served, request).files;
  try {
    return (Reader(files).*ask)(arguments...);
  } catch (const std::exception& error) {
    throw std::runtime_error(formatted("cannot read {}{}: {}", files.front().string(),
                                       files.size() > 1 ? " or a later attempt" : "", error.what()));
  }
}

std::string read(const Served& served, const Request& request, const auto&... question) {
  return to_json(result_of(served, request, question...), form(request));
}

std::string tensors(const Served& served, const Request& request) {
  const query::TensorsQuery query{integer(request, "step"), text(request, "name"),
                                  count(request, "histograms", 1, 0, 1) == 1, attempt(request),
                                  count(request, "pooled", 0, 0, 1) == 1};
  query::StepTensors answer = result_of(served, request, &Reader::tensors, query);
  if (answer.detail != query::Detail::whole) {
    if (auto merged = served.jobs.tensors(required(request, "run"), peers(request), answer, query))
      answer = std::move(*merged);
  }
  return to_json(answer, form(request));
}

std::vector<query::Rule> rules_in_force(const Served& served, const Request& request) {
  const std::filesystem::path file = opened(served, request).files.back();
  return parse_config(Reader(file).head().value().config, file.string()).rules;
}

std::string replay(const Served& served, const Request& request) {
  const auto file = text(request, "file");
  const auto rules = file ? load_config(*file).rules : rules_in_force(served, request);
  const auto [run, files] = opened(served, request);
  return to_json(daemon::replay(Reader(files), run, rules));
}

std::string story(const Served& served, const Request& request) {
  const explain::Question question{integer(request, "step", 0, std::int64_t{1} << 53), attempt(request)};
  const auto [run, files] = opened(served, request);
  if (run.problem) throw std::runtime_error(formatted("cannot read run {}: {}", run.id, *run.problem));
  return to_json(explain::explain(run, Reader(files), question, os::wall_time_ns()));
}

std::string status(const Served& served) {
  return to_json(query::Status{.pid = ::getpid(),
                               .host = os::host_name(),
                               .version = MONITOR_VERSION_TEXT,
                               .history = served.paths.history,
                               .log = served.paths.log_file(),
                               .workers = served.hooks.workers(),
                               .runs = served.jobs.runs().connections()});
}

std::string batch(const Served& served, const Request& request) {
  const BatchQuery query{count(request, "after", 0),
                         count(request, "skip", 0),
                         count(request, "bytes", 0, 0, kMostBatchBytes),
                         range(request),
                         count(request, "only", 0, 0, 1) == 1,
                         count(request, "blocks", 0, 0, 1) == 1};
  return encode(read_batch(served.jobs.runs(), {{{.id = required(request, "file")}}}, query));
}

// A run that lies wholly with one of the peers is that peer's to answer for.
std::optional<std::string> forward(const Served& served, const Request& request) {
  const auto run = text(request, "run");
  if (!run || !request.parameters.contains("peer") || request.method == "POST") return std::nullopt;
  const auto home = served.jobs.home_of(*run, peers(request));
  if (!home) return std::nullopt;
  query::Client::Parameters parameters = request.parameters;
  parameters.erase("peer");
  if (!parameters.contains("packed")) parameters.emplace("packed", "0");
  parameters.find("run")->second = home->second;
  return query::Client(std::filesystem::path(home->first))
      .fetch("GET", request.path.c_str(), std::move(parameters));
}

std::optional<std::string> get(const Served& served, const Request& request) {
  const std::string& path = request.path;
  if (auto forwarded = forward(served, request)) return forwarded;
  if (path == "/v1/status") return status(served);
  if (path == "/v1/explain") return story(served, request);
  if (path == "/v1/runs") return to_json(served.jobs.list(peers(request)));
  if (path == "/v1/files") return to_json(served.jobs.runs().files());
  if (path == "/v1/batch") return batch(served, request);
  if (path == "/v1/ranks") {
    return to_json(
        served.jobs.ranks(required(request, "run"), peers(request), range(request), buckets(request)),
        form(request));
  }
  if (path == "/v1/run") return to_json(opened(served, request).row);
  if (path == "/v1/config") return to_json(load_config(required(request, "file")).rules);
  if (path == "/v1/rules") return to_json(rules_in_force(served, request));
  if (path == "/v1/replay") return replay(served, request);
  if (path == "/v1/alerts") return read(served, request, &Reader::alerts, count(request, "skip", 0));
  if (path == "/v1/scale") return read(served, request, &Reader::decisions, count(request, "skip", 0));
  if (path == "/v1/steps") {
    const std::uint64_t limit = count(request, "limit", query::kMaxStepRows, 1, query::kMaxStepRows);
    return read(served, request, &Reader::steps,
                query::StepsQuery{range(request), count(request, "after", 0), limit});
  }
  if (path == "/v1/series") return read(served, request, &Reader::series, range(request), buckets(request));
  if (path == "/v1/scalars") return read(served, request, &Reader::scalars, range(request), buckets(request));
  if (path == "/v1/grid") {
    return read(
        served, request, &Reader::grid,
        query::GridQuery{trend_metric(request), range(request), buckets(request), text(request, "name")});
  }
  if (path == "/v1/distribution") {
    return read(
        served, request, &Reader::distribution,
        query::DistributionQuery{required(request, "name"), text(request, "kind").value_or("gradient"),
                                 range(request), buckets(request)});
  }
  if (path == "/v1/tensors") return tensors(served, request);
  return std::nullopt;
}

std::optional<std::string> post(const Served& served, const Request& request) {
  if (request.path == "/v1/remove")
    return to_json(served.jobs.remove(required(request, "run"), peers(request)));
  if (request.path == "/v1/stop") {
    std::string last = status(served);
    served.hooks.stop();
    return last;
  }
  return std::nullopt;
}

Answer failure(int status, const std::string& cause) { return {status, to_json(query::Failure{cause})}; }

}  // namespace

Answer answer(const Served& served, const Request& request) {
  try {
    if (auto json = request.method == "POST" ? post(served, request) : get(served, request)) {
      return {200, std::move(*json)};
    }
    return failure(404, formatted("there is no route {} {}", request.method, request.path));
  } catch (const BadRequest& error) {
    return failure(400, error.what());
  } catch (const NoSuchRun& error) {
    return failure(404, error.what());
  } catch (const explain::NoSuchStep& error) {
    return failure(404, error.what());
  } catch (const RunIsLive& error) {
    return failure(409, error.what());
  } catch (const query::Unfinished& error) {
    return failure(503, error.what());
  } catch (const BadConfig& error) {
    return failure(422, error.what());
  } catch (const std::exception& error) {
    return failure(500, error.what());
  }
}

}  // namespace monitor::daemon
