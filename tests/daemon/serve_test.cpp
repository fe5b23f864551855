#include <sys/socket.h>
#include <sys/un.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <future>

#include "daemon/serve/routes.hpp"
#include "libmonitor/os/descriptor.hpp"
#include "libmonitor/query/client.hpp"
#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Serving : History {
  daemon::Jobs jobs{*runs};
  std::optional<daemon::QueryServer> server{std::in_place, sandbox.paths(), jobs, daemon::Hooks{}};
  query::Client client{sandbox.paths().query_socket()};
};

TEST_CASE_METHOD(Serving, "the client tells a NaN, an infinite and a missing loss apart") {
  std::vector steps{record_of(0, {}), record_of(1, {}), record_of(2, {})};
  steps[0].loss = kNan;
  steps[1].loss = -kInf;
  record(steps);
  const auto rows = client.steps("gpt");
  REQUIRE(rows.size() == 3);
  CHECK(std::isnan(rows[0].loss.value_or(0)));
  CHECK(rows[1].loss == -kInf);
  CHECK_FALSE(rows[2].loss.has_value());
  CHECK(client.series("gpt", {}, 16).buckets.at(1).non_finite_loss_steps == 1);
}

TEST_CASE_METHOD(Serving, "a name of any bytes finds its run or tensor, also as the client was shown it") {
  const std::string name = GENERATE("a b+c&d=e?f#g%2F%/../'\";--", "\xff\xfe\r\n\x1b", "模型 {}%s");
  record({record_of(0, {{"other", {1}}, {name, {2}}})}, "", run_info(kRunId, name));
  const auto shown = client.tensors(name, {.name = name, .histograms = false}).tensors;
  REQUIRE(shown.size() == 1);
  CHECK_FALSE(shown[0].histogram.has_value());
  CHECK(client.tensors(client.runs().at(0).name, {.name = shown[0].name}).tensors.at(0).figures.max == 2);
}

TEST_CASE_METHOD(Serving, "a step's pooled histogram is that of its gradients as one tensor") {
  record({record_of(0, {{"a", {4, -8}}, {"b", {4, 0}}, {"w", {64}, {}, model::TensorKind::weight}}, 4),
          record_of(1, {{"all", {4, -8, 4}}}, 4)});
  const auto pooled = client.tensors("gpt", {.step = 0, .histograms = false, .pooled = true}).pooled;
  const auto whole = client.tensors("gpt").tensors.at(0).histogram.value_or(kernels::Histogram());
  CHECK(pooled.counts == std::vector<std::uint64_t>{1, 0, 2});
  CHECK(pooled.edges == whole.edges);
}

TEST_CASE_METHOD(Serving, "a bad request gets its status and cause") {
  record({});
  const auto [request, status, cause] = GENERATE(table<daemon::Request, int, std::string>({
      {{"GET", "/v1/steps", {}}, 400, "needs the parameter 'run'"},
      {{"GET", "/v1/steps", {{"run", "gpt"}, {"from", "1e3"}}}, 400, "from is '1e3'"},
      {{"GET", "/v1/series", {{"run", "gpt"}, {"buckets", "4097"}}}, 400, "from 2 to 4096"},
      {{"GET", "/v1/grid", {{"run", "gpt"}, {"metric", "argmax"}}}, 400, "one of l2_norm, "},
      {{"GET", "/v1/alerts", {{"run", "../gpt"}}}, 404, "no run '../gpt'"},
      {{"GET", "/v1/remove", {{"run", "gpt"}}}, 404, "no route GET /v1/remove"},
  }));
  const daemon::Answer answer = daemon::answer({sandbox.paths(), jobs, {}}, request);
  CHECK(answer.status == status);
  CHECK_THAT(answer.json, ContainsSubstring(cause));
}

TEST_CASE_METHOD(Serving, "many readers see only whole commits while a run is written") {
  const auto sink = open();
  const auto watch = [&] {
    for (std::size_t seen = 0; seen < 300;) {
      seen = client.steps("gpt").size();
      if (seen % 10 != 0) return false;
    }
    return true;
  };
  std::vector<std::future<bool>> readers(8);
  for (auto& reader : readers) reader = std::async(std::launch::async, watch);
  for (int step = 0; step < 300; ++step) {
    sink->append(record_of(step, {{"w", {1}}}));
    if (step % 10 == 9) sink->commit();
  }
  for (auto& reader : readers) CHECK(reader.get());
}

TEST_CASE_METHOD(Serving, "the server stops despite an idle reader, and a new one replaces a stale socket") {
  const auto path = sandbox.paths().query_socket();
  const os::Descriptor idle(::socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof(address.sun_path) - 1);
  REQUIRE(::connect(idle.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0);
  const auto before = server->last_request();
  CHECK(client.runs().empty());
  CHECK(server->last_request() > before);

  const auto stale = sandbox.paths().runtime / "stale";
  std::filesystem::create_hard_link(path, stale);
  server.reset();
  CHECK_FALSE(std::filesystem::exists(path));
  std::filesystem::rename(stale, path);
  CHECK_THROWS_AS(client.runs(), query::Unreachable);
  server.emplace(sandbox.paths(), jobs, daemon::Hooks{});
  CHECK(client.runs().empty());
}

}  // namespace
}  // namespace monitor::test
