#include "libmonitor/query/client.hpp"

#include <httplib.h>

#include <climits>
#include <locale>
#include <thread>

#include "kernels/core/formatted.hpp"
#include "libmonitor/os/home.hpp"
#include "libmonitor/os/launch.hpp"
#include "libmonitor/os/machine.hpp"
#include "libmonitor/query/json.hpp"
#include "libmonitor/query/unfinished.hpp"

namespace monitor::query {
namespace {

using std::to_string;

constexpr std::chrono::seconds kAnswerTimeout{30};
constexpr std::chrono::seconds kReplayTimeout{3600};  // it reads the whole run

// httplib compiles regular expressions on any thread, and for those libstdc++ fills a table of the locale
// without a lock. Once the table is full, it is only read.
[[maybe_unused]] const bool kIsLocaleReady = [] {
  const auto& characters = std::use_facet<std::ctype<char>>(std::locale());
  for (int each = CHAR_MIN; each <= CHAR_MAX; ++each) characters.narrow(static_cast<char>(each), '\0');
  return true;
}();

// The daemon ended, or gave up on a reader that was stopped, in the middle of a request.
class CutOff : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

template <class Answer>
Answer parse(const std::string& body) {
  try {
    return Json<Answer>::read(body);
  } catch (const std::exception& error) {
    throw Refused(formatted("the answer is not that of monitord {} ({}): stop the daemon and try again",
                            MONITOR_VERSION_TEXT, error.what()));
  }
}

std::multimap<std::string, std::string> over(const std::string& run, const StepRange& range,
                                             std::multimap<std::string, std::string> parameters) {
  parameters.insert({{"run", run}, {"from", to_string(range.from)}, {"to", to_string(range.to)}});
  if (range.attempt) parameters.emplace("attempt", to_string(*range.attempt));
  return parameters;
}

}  // namespace

Client::Client(const std::filesystem::path& socket) : socket_(socket) {
  if (!socket.empty()) return;
  paths_ = os::Paths::resolve();
  socket_ = paths_->query_socket();
}

Client::Client(const std::vector<std::string>& sockets)
    : Client(std::filesystem::path(sockets.size() == 1 ? sockets.front() : "")) {
  if (sockets.size() < 2) return;
  for (const std::string& socket : sockets) peers_.push_back(std::filesystem::absolute(socket));
}

std::optional<std::string> Client::send(const char* method, const char* route,
                                        const Parameters& parameters) const {
  if (paths_) paths_->prepare_runtime();  // or the socket could be another user's

  httplib::ClientImpl http(socket_.string(), 80);
  http.set_address_family(AF_UNIX);
  http.set_connection_timeout(kAnswerTimeout);
  const auto patience = std::string_view(route) == "/v1/replay" ? kReplayTimeout : kAnswerTimeout;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  http.set_read_timeout(patience);
  httplib::Request request;
  request.method = method;
  httplib::Params all(parameters.begin(), parameters.end());
  if (!all.contains("packed")) all.emplace("packed", "1");
  request.path = httplib::append_query_params(route, all);
  request.set_header("Host", "localhost");
  httplib::Result result = http.send(request);
  if (result.error() == httplib::Error::Connection) {
    if (::access(socket_.c_str(), W_OK) == 0 || errno != EACCES) return std::nullopt;
    throw Unreachable(
        formatted("cannot use {}: Permission denied; a daemon serves only its own user", socket_.string()));
  }
  if (!result) {
    const std::string cause = formatted("the daemon at {} did not answer: {}", socket_.string(),
                                        httplib::to_string(result.error()));
    if (std::chrono::steady_clock::now() < deadline) throw CutOff(cause);
    throw Unreachable(cause);
  }
  if (result->status == httplib::ServiceUnavailable_503) throw Unfinished(parse<Failure>(result->body).error);
  if (result->status != httplib::OK_200) throw Refused(parse<Failure>(result->body).error);
  return std::move(result->body);
}

std::string Client::fetch(const char* method, const char* route, Parameters parameters) const {
  if (!peers_.empty() && !parameters.contains("run") && std::string_view(route) != "/v1/runs") {
    return Client(std::filesystem::path(peers_.front())).fetch(method, route, std::move(parameters));
  }
  for (const std::string& peer : peers_) parameters.emplace("peer", peer);
  for (int starts = 0;; ++starts) {
    const bool may_go_on = paths_ && starts < os::kMostStarts;
    try {
      if (auto body = send(method, route, parameters)) return std::move(*body);
    } catch (const CutOff&) {  // the next daemon can give the same answer
      if (!may_go_on || std::string_view(method) != "GET") throw;
    }
    if (!may_go_on) throw Unreachable("no daemon listens at " + socket_.string());
    try {
      os::start_daemon(*paths_);
    } catch (const std::exception& error) {
      throw Unreachable(error.what());
    }
  }
}

template <class Answer>
Answer Client::ask(const char* route, const Parameters& parameters, const char* method) const {
  return parse<Answer>(fetch(method, route, parameters));
}

Status Client::status() const { return ask<Status>("/v1/status"); }

std::vector<RunRow> Client::runs() const { return ask<std::vector<RunRow>>("/v1/runs"); }

RunRow Client::run(const std::string& run) const { return ask<RunRow>("/v1/run", {{"run", run}}); }

std::vector<StepRow> Client::steps(const std::string& run, const StepsQuery& query) const {
  return ask<std::vector<StepRow>>(
      "/v1/steps",
      over(run, query.range, {{"after", to_string(query.after)}, {"limit", to_string(query.limit)}}));
}

Series Client::series(const std::string& run, StepRange range, std::uint64_t buckets) const {
  return ask<Series>("/v1/series", over(run, range, {{"buckets", to_string(buckets)}}));
}

ScalarSeries Client::scalars(const std::string& run, StepRange range, std::uint64_t buckets) const {
  return ask<ScalarSeries>("/v1/scalars", over(run, range, {{"buckets", to_string(buckets)}}));
}

Grid Client::grid(const std::string& run, const GridQuery& query) const {
  Parameters parameters{{"metric", query.metric}, {"buckets", to_string(query.buckets)}};
  if (query.name) parameters.emplace("name", *query.name);
  return ask<Grid>("/v1/grid", over(run, query.range, parameters));
}

Distribution Client::distribution(const std::string& run, const DistributionQuery& query) const {
  const Parameters parameters{
      {"name", query.name}, {"kind", query.kind}, {"buckets", to_string(query.buckets)}};
  return ask<Distribution>("/v1/distribution", over(run, query.range, parameters));
}

StepTensors Client::tensors(const std::string& run, const TensorsQuery& query) const {
  Parameters parameters{{"run", run}, {"histograms", query.histograms ? "1" : "0"}};
  if (query.step) parameters.emplace("step", to_string(*query.step));
  if (query.name) parameters.emplace("name", *query.name);
  if (query.attempt) parameters.emplace("attempt", to_string(*query.attempt));
  if (query.pooled) parameters.emplace("pooled", "1");
  return ask<StepTensors>("/v1/tensors", parameters);
}

RankSeries Client::ranks(const std::string& run, StepRange range, std::uint64_t buckets) const {
  return ask<RankSeries>("/v1/ranks", over(run, range, {{"buckets", to_string(buckets)}}));
}

std::vector<ScaleDecision> Client::scale(const std::string& run, std::uint64_t skip) const {
  return ask<std::vector<ScaleDecision>>("/v1/scale", {{"run", run}, {"skip", to_string(skip)}});
}

std::vector<Alert> Client::alerts(const std::string& run, std::uint64_t skip) const {
  return ask<std::vector<Alert>>("/v1/alerts", {{"run", run}, {"skip", to_string(skip)}});
}

Explanation Client::explain(const std::string& run, std::optional<std::int64_t> step,
                            std::optional<std::int32_t> attempt) const {
  Parameters parameters{{"run", run}};
  if (attempt) parameters.emplace("attempt", to_string(*attempt));
  if (step) parameters.emplace("step", to_string(*step));
  return ask<Explanation>("/v1/explain", parameters);
}

std::vector<Rule> Client::check_config(const std::filesystem::path& file) const {
  return ask<std::vector<Rule>>("/v1/config", {{"file", os::full_path(file).string()}});
}

std::vector<Rule> Client::rules(const std::string& run) const {
  return ask<std::vector<Rule>>("/v1/rules", {{"run", run}});
}

Replay Client::replay(const std::string& run, const std::filesystem::path& config) const {
  Parameters parameters{{"run", run}};
  if (!config.empty()) parameters.emplace("file", os::full_path(config).string());
  return ask<Replay>("/v1/replay", parameters);
}

RunRow Client::remove(const std::string& run) const {
  return ask<RunRow>("/v1/remove", {{"run", run}}, "POST");
}

std::optional<Status> Client::stop() const {
  if (!peers_.empty()) throw Refused("stop takes one daemon at a time");
  const auto body = send("POST", "/v1/stop", {});
  if (!body) return std::nullopt;
  auto last = parse<Status>(*body);

  // Behind a forwarded socket the pid means nothing here, and silence is all there is to see.
  const auto is_alive = [&] {
    if (last.host == os::host_name()) return os::process_birth(last.pid).has_value();
    try {
      return send("GET", "/v1/status", {}).has_value();
    } catch (const Unreachable&) {
      return false;
    }
  };
  const auto deadline = std::chrono::steady_clock::now() + kAnswerTimeout;
  while (is_alive()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Refused(formatted("monitord (pid {}) has not exited: see {}", last.pid, last.log));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return last;
}

}  // namespace monitor::query
