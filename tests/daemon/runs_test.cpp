#include <SQLiteCpp/SQLiteCpp.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "tests/daemon/fixture.hpp"
#include "tests/support/process.hpp"

namespace monitor::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;
using query::RunState;

constexpr const char* kOtherId = "00000000000000b2";

model::StepRecord step(std::int64_t number, float value = 1) { return record_of(number, {{"w", {value}}}); }

TEST_CASE_METHOD(History, "a run continues after a restart from its last commit, with its own config") {
  auto sink = open("scan: {placement: daemon}");
  sink->append(step(0));
  CHECK(sink->stored_sequence() == 0);
  sink->commit();
  sink->append(step(1));
  sink.reset();

  restart();
  sink = runs->open(run_info(), sandbox.root() / "deleted.yaml");
  CHECK(sink->stored_sequence() == 1);
  CHECK(sink->placement_policy() == model::PlacementPolicy::daemon);
  for (const int number : {0, 1, 5}) sink->append(step(number));
  sink->end({model::Ending::finished});
  const query::RunRow run = runs->find("gpt");
  CHECK(run.state == RunState::finished);
  CHECK(run.steps == 3);
  CHECK(run.gap_steps == 3);
  CHECK(read().steps({}).at(2).gap_before == 3);
}

TEST_CASE_METHOD(History, "a trainer that ends its run again with the next daemon dies only once") {
  for (int daemon = 0; daemon < 2; ++daemon) {
    restart();
    const auto sink = open();
    sink->append(step(0));
    sink->end({model::Ending::exception, "ValueError"});
  }
  CHECK(read().alerts(0).size() == 1);
}

TEST_CASE_METHOD(History, "a writer that is killed at any moment leaves whole commits only") {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t before = round == 0 ? 0 : runs->find(kRunId).steps;
    const pid_t writer = ::fork();
    if (writer == 0) {
      const auto sink = open();
      for (auto next = static_cast<std::int64_t>(sink->stored_sequence());; ++next) {
        sink->append(step(next));
        if (next % 50 != 49) continue;
        sink->commit();
        ::usleep(1000);  // lets the reader in
      }
    }
    const bool wrote = eventually([&] { return !runs->list().empty() && runs->find(kRunId).steps > before; });
    ::usleep(round * 700);
    ::kill(writer, SIGKILL);
    ::waitpid(writer, nullptr, 0);
    REQUIRE(wrote);
    const query::RunRow run = runs->find(kRunId);
    CHECK(run.steps % 50 == 0);
    CHECK(read().last_step().sequence == run.steps);
    CHECK(read().tensors({}).step == run.last_step);
    std::uint64_t in_buckets = 0;
    for (const query::Bucket& bucket : read().series({}, 2).buckets) in_buckets += bucket.steps;
    CHECK(in_buckets == run.steps);
  }
}

TEST_CASE_METHOD(History, "a commit that finds no room names the file and loses nothing") {
  const auto sink = open();
  sink->append(step(0, kNan));
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{1024, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  std::string complaint;
  ::setrlimit(RLIMIT_FSIZE, &tiny);
  try {
    sink->commit();
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &usual);
  CHECK_THAT(complaint, ContainsSubstring(kRunId));
  CHECK(sink->stored_sequence() == 0);
  CHECK(sink->commit().size() == 1);
  CHECK(read().steps({}).size() == 1);
  CHECK(read().alerts(0).size() == 1);
}

TEST_CASE_METHOD(History, "the trainer hears once of each warning or worse, with no control characters") {
  const auto sink = open("alerts: [{name: chatty, metric: non_finite_count, above: 0, severity: info}]");
  sink->append(record_of(0, {{"a\x1b[2J\n", {kNan}}}));
  const auto lines = sink->commit();
  REQUIRE(lines.size() == 1);
  CHECK_THAT(lines[0], ContainsSubstring("critical at step 0") && ContainsSubstring("a\\x1b[2J\\x0a"));
  CHECK(sink->commit().empty());
  CHECK(read().alerts(0).size() == 2);
}

TEST_CASE_METHOD(History, "a bad config or id stores nothing") {
  CHECK_THROWS_AS(open("scan: 3"), daemon::BadConfig);
  CHECK_THROWS_AS(open("", run_info("../../0123456789")), std::invalid_argument);
  CHECK_THROWS_AS(daemon::Runs(sandbox.paths().history, sandbox.write("bad.yaml", "x: 1")),
                  daemon::BadConfig);
  CHECK(fs::is_empty(sandbox.paths().history));
  CHECK(runs->connections().empty());
}

TEST_CASE_METHOD(History, "a run has one writer, and cannot be removed until it has ended") {
  auto sink = open();
  CHECK_THROWS_AS(open(), daemon::RunIsLive);
  CHECK_THROWS_AS(runs->remove("gpt"), daemon::RunIsLive);
  sink->end({model::Ending::vanished});
  sink.reset();
  CHECK(runs->remove("gpt").state == RunState::died);
  CHECK(fs::is_empty(sandbox.paths().history));
  CHECK_THROWS_AS(runs->find("gpt"), daemon::NoSuchRun);
}

TEST_CASE_METHOD(History, "a silent run stalls, after longer when its steps are slow") {
  const auto sink = open();
  later = 61s;
  CHECK(runs->find(kRunId).state == RunState::stalled);
  sink->append(step(0));
  sink->commit();
  later += 9min;
  CHECK(runs->find(kRunId).state == RunState::running);
  later += 2min;
  CHECK(runs->find(kRunId).state == RunState::stalled);
}

TEST_CASE_METHOD(History, "a run left open has died once its process is gone") {
  std::optional<Process> trainer(std::vector<std::string>{"sleep", "100"});
  model::RunInfo run = run_info();
  run.pid = trainer->pid();
  open("", run).reset();
  restart();
  CHECK(runs->find(kRunId).state == RunState::running);
  trainer.reset();
  CHECK(runs->find(kRunId).state == RunState::died);
  CHECK(runs->find(kRunId).ending == model::Ending::vanished);
}

TEST_CASE_METHOD(History, "another host's open run lives for as long as its daemon writes") {
  model::RunInfo run = run_info();
  run.host = "another-node";
  const auto sink = open("", run);
  daemon::Runs here(sandbox.paths().history, "", [&] { return os::wall_time_ns() + later.count(); });
  CHECK(here.find("gpt").state == RunState::running);
  later = 6min;
  CHECK(here.find("gpt").state == RunState::died);
  sink->commit();
  CHECK(here.find("gpt").state == RunState::stalled);
}

TEST_CASE_METHOD(History, "a name means the newest run of that name") {
  record({step(0)}, "", run_info(kOtherId));
  record({step(0)});
  CHECK(runs->find("gpt").id == kRunId);
  CHECK(runs->list().front().id == kOtherId);
}

TEST_CASE_METHOD(History, "a damaged or newer file is shown as such and leaves the other runs alone") {
  record({step(0)});
  record({step(0)}, "", run_info(kOtherId));
  SQLite::Database(files_of(kOtherId).at(0).string(), SQLite::OPEN_READWRITE)
      .exec("PRAGMA user_version = 99");
  const fs::path junk = sandbox.write("history/00000000000000c3.db", std::string(9000, 'x'));
  CHECK_THAT(runs->find(kOtherId).problem.value_or(""), ContainsSubstring("version 99"));
  CHECK(runs->list().size() == 3);
  CHECK(runs->find("gpt").state == RunState::finished);
  CHECK(runs->remove(junk.stem()).state == RunState::damaged);
  CHECK_FALSE(fs::exists(junk));
}

TEST_CASE_METHOD(History, "only the owner can reach the history") {
  record({step(0)});
  for (const fs::path& path : {sandbox.paths().history, files_of(kRunId).at(0)}) {
    CHECK((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
          fs::perms::none);
  }
}

}  // namespace
}  // namespace monitor::test
