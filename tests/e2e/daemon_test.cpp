// The daemon's life, and what the environment and the config change.
#include <sys/wait.h>

#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "libmonitor/protocol/shared_memory.hpp"
#include "libmonitor/protocol/socket.hpp"
#include "tests/e2e/rig.hpp"

namespace monitor::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

struct Trainer {
  Sandbox sandbox;
  query::Client reader;
  std::array<float, 4> gradient{1, 1, 1, 1};
  std::array<Tensor, 1> tensors{{{"g", gradient.data(), MONITOR_FLOAT32, {4}}}};

  void await_daemon() const {
    REQUIRE(eventually([&] { return fs::exists(sandbox.paths().client_socket()); }));
  }
};

// Greets the daemon by hand and returns its answer.
protocol::Message greet(protocol::Socket& socket, const protocol::Hello& hello, int memory) {
  REQUIRE(socket.send(hello, memory));
  protocol::wait_readable({socket.get()}, 20s);
  return socket.receive().value();
}

}  // namespace

TEST_CASE_METHOD(Trainer, "MONITOR_DISABLE starts no daemon and stores nothing but still gives verdicts") {
  ::setenv("MONITOR_DISABLE", "1", 1);
  Run run("off");
  run.step(tensors);
  CHECK(run.wait_verdict().grad_norm == 2);
  run.close();
  CHECK(sandbox.daemon_pid() == 0);
  CHECK_FALSE(fs::exists(sandbox.paths().history));

  ::setenv("MONITOR_DISABLE", "0", 1);
  Run("on").close();
  CHECK(reader.runs().size() == 1);
}

TEST_CASE_METHOD(Trainer, "MONITOR_CONFIG applies to the runs that were opened under it") {
  const auto config = sandbox.write("strict.yaml",
                                    "scan: {placement: in_process}\n"
                                    "alerts:\n  - {name: big, metric: grad_norm, above: 1}\n");
  ::setenv("MONITOR_CONFIG", config.c_str(), 1);
  Run strict("strict");
  ::unsetenv("MONITOR_CONFIG");
  Run plain("plain");
  for (Run* run : {&strict, &plain}) {
    run->step(tensors);
    run->close();
  }
  CHECK(reader.alerts("strict").at(0).rule == "big");
  CHECK_THAT(reader.steps("strict").at(0).placement_reason, ContainsSubstring("asked for"));
  CHECK(reader.alerts("plain").empty());
}

TEST_CASE_METHOD(Trainer, "a bad config is refused with its file and line and cause") {
  const auto config = sandbox.write("bad.yaml", "alerts:\n  - name: x\n    metric: lose\n    above: 1\n");
  const auto complaint = Catch::Matchers::Matches(".*bad.yaml:3.*lose[^]*");
  const Outcome daemon = run({"monitord", "--config", config});
  CHECK(daemon.status == 1);
  CHECK_THAT(daemon.err, complaint);
  CHECK_THROWS_WITH(Run("refused", {.config = config.c_str()}), complaint);
  CHECK(reader.runs().empty());
}

TEST_CASE_METHOD(Trainer, "separate values of MONITOR_DIR give separate daemons") {
  Run("here").close();
  const Sandbox other;
  Run("there").close();
  CHECK(other.daemon_pid() != sandbox.daemon_pid());
  CHECK(reader.runs().at(0).name == "here");
  CHECK(query::Client().runs().at(0).name == "there");
}

TEST_CASE_METHOD(Trainer, "SIGTERM stores what was published and the run continues under the next daemon") {
  Process daemon({"monitord"});
  await_daemon();
  CHECK_THAT(run({"monitord"}).err, ContainsSubstring("already"));
  Run run("restart");
  for (int step = 0; step < 100; ++step) run.step(tensors);
  ::kill(daemon.pid(), SIGTERM);
  CHECK(daemon.wait().status == 0);
  for (int step = 0; step < 100; ++step) run.step(tensors);
  run.close();

  const query::RunRow row = reader.run("restart");
  CHECK((row.steps == 200 && row.gap_steps == 0 && row.state == query::RunState::finished));
}

TEST_CASE_METHOD(Trainer, "a daemon that was started on demand exits when idle and leaves no socket") {
  CHECK(run({"monitord", "--detach", "--idle-exit", "1"}).status == 0);
  await_daemon();
  CHECK(eventually([&] {
    return !fs::exists(sandbox.paths().client_socket()) && !fs::exists(sandbox.paths().query_socket());
  }));
}

TEST_CASE_METHOD(Trainer, "the history and the sockets are private") {
  Run("private").close();
  for (const fs::path& folder : {sandbox.paths().history, sandbox.paths().runtime}) {
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      CAPTURE(entry.path());
      CHECK((entry.status().permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
            fs::perms::none);
    }
  }
}

TEST_CASE_METHOD(Trainer, "a long outage drops detail first and then counts a gap") {
  constexpr std::uint64_t kSteps = protocol::kSlots + 500;
  std::vector<Tensor> many(16, tensors[0]);
  for (std::size_t place = 0; place < many.size(); ++place) many[place].name = std::to_string(place);
  Run run("outage", {.close_timeout_ms = 120'000});
  const pid_t daemon = sandbox.daemon_pid();
  halt(daemon);
  for (std::uint64_t step = 0; step < kSteps; ++step) run.step(many);
  CHECK(run.wait_verdict().grad_norm == 8);
  ::kill(daemon, SIGCONT);
  run.close();

  const query::RunRow row = reader.run("outage");
  CHECK(row.steps + row.gap_steps == kSteps);
  CHECK(row.steps >= protocol::kSlots - 1);
  const auto rows = all_steps(reader, "outage");
  const auto oldest = std::ranges::find_if(rows, [](const auto& step) { return step.gap_before > 0; });
  REQUIRE(oldest != rows.end());
  CHECK((oldest->detail == query::Detail::dropped && oldest->grad_norm == 8.0));
  CHECK(rows.back().detail == query::Detail::whole);
}

TEST_CASE_METHOD(Trainer, "closing gives up on a stopped daemon and the steps arrive when it continues") {
  Run run("stopped", {.close_timeout_ms = 200});
  const pid_t daemon = sandbox.daemon_pid();
  halt(daemon);
  for (int step = 0; step < 3; ++step) run.step(tensors);
  CHECK_THROWS_WITH(run.close(), ContainsSubstring("3 of its 3 steps not stored"));
  ::kill(daemon, SIGCONT);
  CHECK(eventually([&] { return reader.run("stopped").state == query::RunState::finished; }));
  CHECK(reader.run("stopped").steps == 3);
}

TEST_CASE_METHOD(Trainer, "training goes on when the history cannot be created") {
  const auto blocked = sandbox.write("a file", "") / "history";
  Run run("homeless", {.directory = blocked.c_str()});
  run.step(tensors);
  CHECK(run.wait_verdict().grad_norm == 2);
  CHECK_THROWS_WITH(run.close(), ContainsSubstring("1 of its 1 steps not stored"));
  fs::remove_all(os::Paths::resolve(blocked).runtime);
}

TEST_CASE_METHOD(Trainer, "a forked child neither uses nor ends its parent's run") {
  Run run("parent");
  run.step(tensors);
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      run.step(tensors);
    } catch (const Error&) {
      run.close();
      std::_Exit(0);
    }
    std::_Exit(1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  run.step(tensors);
  run.close();
  CHECK(reader.run("parent").steps == 2);
}

TEST_CASE_METHOD(Trainer, "a client that breaks the protocol is told why and harms no other run") {
  Run healthy("healthy");
  const protocol::SharedMemory memory;
  auto socket = protocol::Socket::connect(sandbox.paths().client_socket());
  protocol::Hello hello{.id = {"0123456789abcdef"}, .name = {"broken"}};

  SECTION("another version") {
    ++hello.version;
    CHECK_THAT(greet(socket, hello, memory.file().descriptor()).text.str(),
               ContainsSubstring("speaks protocol"));
  }
  SECTION("an id that is a path") {
    hello.id = {"../../0123456789"};
    CHECK_THAT(greet(socket, hello, memory.file().descriptor()).text.str(), ContainsSubstring("hexadecimal"));
  }
  SECTION("memory that could shrink") {
    CHECK_THAT(greet(socket, hello, socket.get()).text.str(), ContainsSubstring("sealed"));
  }
  SECTION("a slot full of nonsense") {
    CHECK(greet(socket, hello, memory.file().descriptor()).type == protocol::Message::Type::welcome);
    std::ranges::fill(std::as_writable_bytes(std::span(&memory->slot(1), 1)), std::byte{0x77});
    protocol::store(memory->journal.published, 1);
    protocol::wait_readable({socket.get()}, 20s);
    CHECK_THAT(socket.receive().value().text.str(), ContainsSubstring("damaged"));
  }
  healthy.step(tensors);
  healthy.close();
  CHECK(reader.run("healthy").steps == 1);
}

}  // namespace monitor::test
