#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <monitor/monitor.hpp>
#include <sstream>

#include "tests/support/process.hpp"
#include "tests/support/sandbox.hpp"

extern "C" monitor_result train_in_c(monitor_verdict* verdicts, monitor_scaler* scaler);

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Offline {
  Offline() { ::setenv("MONITOR_DISABLE", "1", 1); }

  Sandbox sandbox;
  std::array<float, 4> values{1, 1, 1, 1};
  Tensor good{"g", values.data(), MONITOR_FLOAT32, {4}};
};

std::string library_path() {
  Dl_info info{};
  ::dladdr(monitor_version(), &info);
  return info.dli_fname;
}

}  // namespace

TEST_CASE("a trainer written in C gets verdicts and drives the scaler") {
  const Sandbox sandbox;
  std::array<Verdict, 2> verdicts{};
  Scaler scaler = monitor_scaler_default();
  REQUIRE(train_in_c(verdicts.data(), &scaler) == MONITOR_OK);
  CHECK((verdicts[0].grad_norm == 5 && verdicts[0].found_inf == 0));
  CHECK((verdicts[1].step == 1 && verdicts[1].found_inf == 1));
  CHECK(scaler.scale == 32768);
}

TEST_CASE(
    "a C callback hears of an alert on the trainer's thread, and cannot close the run under its caller") {
  const Sandbox sandbox;
  struct Heard {
    monitor_run* run = nullptr;
    std::deque<Alert> alerts;
    pid_t thread = 0;
    monitor_result closing = MONITOR_OK;
  } heard;
  const monitor_run_options options{.size = sizeof(options), .name = "callback"};
  REQUIRE(monitor_open(&options, &heard.run) == MONITOR_OK);
  const auto listen = [](const monitor_alert* alert, void* user) {
    Heard& into = *static_cast<Heard*>(user);
    detail::keep_alert(alert, &into.alerts);
    into.thread = static_cast<pid_t>(::syscall(SYS_gettid));
    into.closing = monitor_close(into.run);
  };
  REQUIRE(monitor_set_alert_callback(heard.run, listen, &heard) == MONITOR_OK);
  const monitor_step_info step{.size = sizeof(step), .loss = Value(NAN)};
  REQUIRE(monitor_step(heard.run, &step) == MONITOR_OK);
  REQUIRE(monitor_close(heard.run) == MONITOR_OK);
  REQUIRE(heard.alerts.size() == 1);
  CHECK((heard.alerts[0].rule == "non-finite-loss" && !heard.alerts[0].tensor));
  CHECK((heard.thread == ::getpid() && heard.closing == MONITOR_ERROR_ARGUMENT));
}

TEST_CASE("a C++ callback may throw to stop the loop") {
  const Sandbox sandbox;
  Run run("callback");
  run.on_alert([](const Alert& alert) { throw std::runtime_error(alert.rule); });
  const auto train = [&] {
    for (int step = 0; step < 6000; ++step, ::usleep(10'000)) run.step({}, {.loss = NAN});
  };
  CHECK_THROWS_WITH(train(), "non-finite-loss");
}

TEST_CASE_METHOD(Offline, "a bad tensor is refused by name and cause and costs the run nothing") {
  Run run("bad input");
  Tensor bad = good;
  bad.name = "b";
  std::string cause;
  SECTION("dtype") {
    bad.dtype = static_cast<monitor_dtype>(6);
    cause = "'b': 6 is not a monitor_dtype";
  }
  SECTION("rank") {
    bad.shape.assign(9, 1);
    cause = "'b': rank 9";
  }
  SECTION("negative length") {
    bad.shape = {-4};
    cause = "'b': it has a negative length";
  }
  SECTION("a shape whose product wraps") {
    bad.shape = {1LL << 32, 1LL << 32};
    cause = "more than 2^40 elements";
  }
  SECTION("alignment") {
    bad.data = reinterpret_cast<const char*>(values.data()) + 2;
    cause = "'b': its address is not aligned for float32";
  }
  SECTION("shard") {
    bad.global_shape = {6};
    bad.shard_offset = {3};
    cause = "'b': the shard lies outside";
  }
  SECTION("another device") {
    bad.device = cuda_device();
    cause = "'b': it is on another device than 'g'";
  }
  SECTION("the same name") {
    bad.name = "g";
    cause = "'g': another tensor of the step has the same name";
  }
  SECTION("no name") {
    bad.name = "";
    cause = "a tensor has no name";
  }
  SECTION("a long name") {
    bad.name.assign(MONITOR_MAX_NAME_BYTES + 1, 'x');
    cause = "longer than 1023 bytes";
  }
  CHECK_THROWS_WITH(run.step({{good, bad}}), ContainsSubstring(cause));
  run.step({{good}});
  CHECK((run.wait_verdict().step == 0 && run.wait_verdict().grad_norm == 2));
}

TEST_CASE_METHOD(Offline, "a role is checked at every step, whatever it was before") {
  Run run("roles");
  good.role = GENERATE(MONITOR_ROLE_AUTO, MONITOR_ROLE_OWNER, MONITOR_ROLE_REPLICA);
  run.step({{good}});
  good.role = static_cast<monitor_role>(3);
  CHECK_THROWS_WITH(run.step({{good}}), ContainsSubstring("'g': 3 is not a monitor_role"));
}

TEST_CASE_METHOD(Offline, "calls out of order and contradictory steps are refused") {
  Run run("order");
  Scaler scaler = monitor_scaler_default();
  CHECK_THROWS_WITH(run.wait_verdict(), ContainsSubstring("before the first step"));
  CHECK_THROWS_WITH(run.step({{good}}, {.loss_scale = 2.0, .scaler = &scaler}),
                    ContainsSubstring("not both"));
  CHECK_THROWS_WITH(run.step({{good}}, {.loss_scale = -2.0}), ContainsSubstring("negative"));
  CHECK_THROWS_WITH(run.step({{good}}, {.step = -1}), ContainsSubstring("step number -1"));
  CHECK_THROWS_WITH(run.step({{good}}, {.scalars = {{"a", 1.0}, {"a", 2.0}}}), ContainsSubstring("twice"));
  run.step({{good}}, {.scaler = &scaler});
  run.update_scaler();
  CHECK_THROWS_WITH(run.update_scaler(), ContainsSubstring("updated already"));
  CHECK(scaler.clean_steps == 1);
  run.close();
  CHECK_THROWS_WITH(run.step({{good}}), ContainsSubstring("the run is NULL"));
}

TEST_CASE_METHOD(Offline, "null pointers and a missing size give results rather than crashes") {
  monitor_run* run = nullptr;
  const monitor_run_options unsized{.name = "x"};
  CHECK(monitor_open(&unsized, &run) == MONITOR_ERROR_ARGUMENT);
  CHECK_THAT(monitor_last_error(), ContainsSubstring("sizeof(monitor_run_options)"));
  CHECK(monitor_open(nullptr, &run) == MONITOR_ERROR_ARGUMENT);
  CHECK(monitor_step(nullptr, nullptr) == MONITOR_ERROR_ARGUMENT);
  CHECK(monitor_close(nullptr) == MONITOR_OK);
  CHECK(monitor_host_free(values.data()) == MONITOR_ERROR_ARGUMENT);
  void* huge = nullptr;
  CHECK(monitor_host_alloc(SIZE_MAX, &huge) == MONITOR_ERROR_SYSTEM);
}

TEST_CASE_METHOD(Offline, "as many tensors as the limit allows are scanned and one more is refused") {
  std::vector<Tensor> tensors(MONITOR_MAX_TENSORS + 1, good);
  for (std::size_t place = 0; place < tensors.size(); ++place) tensors[place].name = std::to_string(place);
  Run run("many");
  CHECK_THROWS_WITH(run.step(tensors), ContainsSubstring("65537 tensors"));
  run.step(std::span(tensors).first(MONITOR_MAX_TENSORS));
  CHECK(run.wait_verdict().grad_norm == 512);
}

TEST_CASE_METHOD(Offline, "a scale that has collapsed to zero is not divided by") {
  Run run("collapsed");
  run.step({{good}}, {.loss_scale = 0.0});
  CHECK(run.wait_verdict().grad_norm == 2);
}

TEST_CASE_METHOD(Offline,
                 "an unusable GPU is an error for a verdict but only ends the watching of a watcher") {
  ::unsetenv("MONITOR_DISABLE");
  good.device = cuda_device(9999);
  Run acting("acting");
  CHECK_THROWS_WITH(acting.step({{good}}), ContainsSubstring("CUDA") || ContainsSubstring("NVIDIA"));
  Run watching("watching", {.watch_only = 1});
  CHECK_NOTHROW(watching.step({{good}}));
  CHECK_NOTHROW(watching.step({{good}}));
  CHECK_NOTHROW(watching.close());
}

TEST_CASE("the library shows only its C functions and needs only the C library") {
  std::istringstream symbols(
      run({"nm", "--dynamic", "--defined-only", "--format=just-symbols", library_path()}).out);
  int count = 0;
  for (std::string symbol; symbols >> symbol; ++count)
    CHECK_THAT(symbol, Catch::Matchers::StartsWith("monitor_"));
  CHECK(count > 0);

  const std::string needed = run({"readelf", "--dynamic", library_path()}).out;
  CHECK_THAT(needed, ContainsSubstring("[libc.so"));
  for (const char* runtime : {"[libstdc++", "[libgcc", "[libcuda", "[libhwy"}) {
    CHECK_THAT(needed, !ContainsSubstring(runtime));
  }
}

}  // namespace monitor::test
