// The dashboard's data, from a real daemon.
#include "gui/state/feed.hpp"

#include <catch2/catch_test_macros.hpp>

#include "gui/state/errands.hpp"
#include "gui/state/navigate.hpp"
#include "tests/gui/trainer.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::gui {
namespace {

template <class Condition>
bool shows(const Feed& feed, Condition condition) {
  return test::eventually([&] { return condition(*feed.latest()); });
}

bool shows_step(const Feed& feed, std::int64_t step) {
  return shows(feed, [&](const Snapshot& now) { return now.step && now.step->step == step; });
}

TEST_CASE("the feed finds a new run, follows it, and holds a paused step", "[gui]") {
  const test::Sandbox sandbox;
  Source source;
  Feed feed(source, {}, [] {});
  REQUIRE(shows(feed, [](const Snapshot& now) { return now.connection == Connection::connected; }));
  CHECK_FALSE(feed.latest()->run);

  test::Trainer trainer("live");
  trainer.steps(5);
  REQUIRE(shows_step(feed, 4));
  View view;
  pause(view, *feed.latest());
  feed.show(view);
  trainer.steps(5);
  REQUIRE(shows(feed, [&](const Snapshot& now) { return now.view == view && now.run->steps == 10; }));
  CHECK(feed.latest()->tensor.value().step == 4);

  resume(view);
  feed.show(view);
  CHECK(shows_step(feed, 9));
}

TEST_CASE("a view that has not changed gives no new snapshot", "[gui]") {
  const test::Sandbox sandbox;
  test::Trainer trainer("still");
  trainer.steps(3);
  trainer.close();
  const query::Client client;
  const Snapshot first = refresh(client, {}, {}, true).value();
  CHECK(first.series.buckets.size() == 3);
  CHECK_FALSE(refresh(client, {}, first, true));
  CHECK(refresh(client, {.step = 1}, first, false).value().tensor.value().step == 1);
}

TEST_CASE("the tensor shown first is the damaged one, and an alert is read once", "[gui]") {
  const test::Sandbox sandbox;
  test::Trainer trainer("damaged");
  trainer.step(NAN);
  Source source;
  const Feed feed(source, {}, [] {});
  REQUIRE(shows_step(feed, 0));
  CHECK(feed.latest()->tensor.value().name == "down");

  trainer.steps(3);
  trainer.close();
  REQUIRE(shows(feed, [](const Snapshot& now) { return !now.live(); }));
  CHECK(feed.latest()->tensor.value().name == "down");
  CHECK_FALSE(feed.latest()->alerts.empty());
  CHECK(feed.latest()->alerts.size() == query::Client().alerts(feed.latest()->run->id).size());
}

TEST_CASE("a tensor whose name is not UTF-8 has its histogram", "[gui]") {
  const test::Sandbox sandbox;
  test::Trainer trainer("bytes", "caf\xe9");
  trainer.step(0.5F);
  trainer.close();
  const query::TensorRow tensor = refresh(query::Client(), {}, {}, true).value().tensor.value();
  CHECK(tensor.name.starts_with("caf"));
  CHECK(tensor.histogram.value().edges.front() == 0x1p-8);
}

TEST_CASE("without its daemon the feed keeps the last data, and recovers when one is back", "[gui]") {
  const test::Sandbox sandbox;
  test::Trainer trainer("kept");
  trainer.steps(3);
  trainer.close();
  Source source({.sockets = {sandbox.paths().query_socket()}});  // this one starts no daemon
  const Feed feed(source, {}, [] {});
  REQUIRE(shows_step(feed, 2));

  REQUIRE(query::Client().stop());
  REQUIRE(shows(feed, [](const Snapshot& now) { return now.connection == Connection::lost; }));
  CHECK(feed.latest()->series.buckets.size() == 3);

  test::Trainer next("next");
  next.steps(7);
  CHECK(shows_step(feed, 6));
  CHECK(feed.latest()->problem.empty());
}

TEST_CASE("questions that pass while one is under way are not asked, and the last one is", "[gui]") {
  Errands errands([] {});
  Inquiry<int> inquiry;
  std::promise<void> gate;
  std::vector<int> asked;
  const auto ask = [&, open = gate.get_future().share()](const char* subject, int value) {
    return inquiry.ask(errands, {subject, std::to_string(value)}, [&asked, open, value] {
      open.wait();
      asked.push_back(value);
      return value;
    });
  };
  for (const int value : {1, 2, 3}) CHECK(ask("a", value) == nullptr);
  gate.set_value();
  errands.finish();
  CHECK(*ask("a", 3) == 1);
  errands.finish();
  CHECK(*ask("a", 3) == 3);
  CHECK_FALSE(errands.finish());
  CHECK(asked == std::vector{1, 3});
  CHECK(ask("b", 3) == nullptr);  // not the answer about "a"
  errands.finish();
}

}  // namespace
}  // namespace monitor::gui
