// Which processes continue a run, and what queries then see.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/daemon/fixture.hpp"

namespace monitor::test {
namespace {

struct Resuming : History {
  // Returns the attempt's id.
  std::string train(std::int64_t from, std::int64_t to, const std::string& tensor = "w",
                    model::RunInfo run = run_info()) {
    run.id = std::string(15, '0') + std::to_string(++processes);
    const auto sink = open("", run);
    for (std::int64_t step = from; step <= to; ++step) {
      model::StepRecord record = record_of(step, {{tensor, {static_cast<float>(processes)}}});
      record.sequence = step - from + 1;
      sink->append(record);
    }
    sink->end({model::Ending::vanished});
    return run.id;
  }

  int processes = 0;
};

TEST_CASE_METHOD(Resuming, "every query sees both attempts of a resumed run, or the one that is asked for") {
  const std::string first = train(0, 212);
  const std::string second = train(201, 205);
  restart();
  REQUIRE(runs->list().size() == 1);
  CHECK(runs->find(second).id == first);
  const history::Reader run(files_of("gpt"));
  const auto page = run.steps({.range = {200, 202}, .after = 202});
  REQUIRE(page.size() == 3);
  CHECK((page[0].attempt == 0 && page[1].attempt == 1 && page[1].step == 201 && page[1].sequence == 214));
  CHECK(run.series({201, 201}, 2).buckets.at(0).steps == 2);
  CHECK(run.series({.attempt = 1}, 2).buckets.at(0).first_step == 201);
  CHECK(run.tensors({}).step == 205);
  CHECK(run.tensors({.step = 203}).tensors.at(0).figures.max == 2);
  CHECK(run.tensors({.step = 203, .attempt = 0}).tensors.at(0).figures.max == 1);
  CHECK(run.tensors({.step = 210}).attempt == 0);
  const query::Grid both = run.grid({.range = {203, 203}});
  CHECK((both.min == std::vector{1.0F} && both.max == std::vector{2.0F}));
  CHECK(run.grid({.range = {203, 203, 0}}).max == std::vector{1.0F});
  CHECK(run.distribution({.name = "w", .range = {203, 203, 1}}).abs_max == std::vector{2.0F});
  std::vector<std::int32_t> attempts;
  run.for_each_step({.range = {205, 206}}, [&](const history::StoredStep& step) {
    attempts.push_back(step.attempt);
    return true;
  });
  CHECK(attempts == std::vector{0, 0, 1});
}

TEST_CASE_METHOD(Resuming, "a process resumes the run of its name, rank and model that it fits best") {
  const std::string long_one = train(0, 212);
  const std::string fresh = train(1, 50);
  CHECK(runs->find("gpt").id == fresh);
  CHECK(runs->find(train(201, 220)).id == long_one);
  CHECK(runs->find("gpt").id == long_one);
  CHECK(runs->find(train(900, 901)).attempts.size() == 3);

  CHECK(runs->find(train(40, 41, "another model")).attempts.size() == 1);
  model::RunInfo other = run_info();
  other.rank = 1;
  CHECK(runs->find(train(40, 41, "w", other)).attempts.size() == 1);
  other.attempt = 4;  // a launcher's restart
  CHECK(runs->find(train(0, 1, "w", other)).attempts.at(1).attempt == 4);

  runs->remove(long_one);
  CHECK(std::distance(std::filesystem::directory_iterator(sandbox.paths().history), {}) == 4);
}

TEST_CASE_METHOD(Resuming, "a run that still trains is not resumed, and one that another host has left is") {
  model::RunInfo run = run_info();
  const bool is_here = GENERATE(true, false);
  if (!is_here) run.host = "another-node";
  const auto sink = open("", run);
  for (const int step : {0, 1, 2}) sink->append(record_of(step, {{"w", {1}}}));
  sink->commit();
  train(2, 3);
  CHECK(runs->list().size() == (is_here ? 2 : 1));
}

TEST_CASE_METHOD(Resuming, "a damaged attempt leaves the others readable") {
  const std::string first = train(0, 9);
  train(5, 20);
  CHECK(runs->list().size() == 1);
  CHECK(runs->find(sandbox.write("history/" + first + ".db", "junk").stem()).state ==
        query::RunState::damaged);
  CHECK(history::Reader(files_of("gpt")).steps({}).size() == 16);
}

}  // namespace
}  // namespace monitor::test
