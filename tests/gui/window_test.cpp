// The real monitor-gui on a virtual screen, against a real daemon.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <format>
#include <fstream>
#include <thread>

#include "gui/widgets/theme.hpp"
#include "tests/gui/screen.hpp"
#include "tests/gui/trainer.hpp"
#include "tests/support/sandbox.hpp"

namespace monitor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
namespace color = gui::color;

constexpr Area kHeader{0, 0, 1, 0.06};
constexpr Area kAlerts{0, 0.2, 0.22, 1};
constexpr Area kPlots{0.36, 0.15, 1, 0.57};
constexpr Area kHistogram{0.62, 0.64, 0.87, 1};

// A handful of pixels is a label, and this many are bars or a button.
constexpr std::size_t kSolid = 1500;

class Desktop {
 public:
  [[nodiscard]] Outcome try_screenshot(std::vector<std::string> command) const {
    command.insert(command.begin(), {"monitor-gui", "--size", "1280x720", "--screenshot", file_});
    return run(command);
  }

  [[nodiscard]] Picture screenshot(const std::vector<std::string>& options = {}) const {
    const Outcome outcome = try_screenshot(options);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return Picture::from_png(file_);
  }

  [[nodiscard]] bool shows_solid(ImU32 paint, Area area, bool wanted = true) const {
    return eventually([&] { return (screen_.picture().find(paint, area).size() > kSolid) == wanted; });
  }

 protected:
  Sandbox sandbox_;
  Screen screen_{sandbox_.root()};
  std::filesystem::path file_ = sandbox_.root() / "picture.png";
};

void click(Point point) {
  REQUIRE(
      run({"xdotool", "mousemove", std::to_string(point.x), std::to_string(point.y), "click", "1"}).status ==
      0);
}

void press(const char* key) { REQUIRE(run({"xdotool", "key", key}).status == 0); }

// How often the drawing thread has gone to sleep.
std::string sleeps_of(const Process& window) {
  std::ifstream status(std::format("/proc/{0}/task/{0}/status", window.pid()));
  std::string line;
  while (std::getline(status, line) && !line.starts_with("voluntary_ctxt_switches")) continue;
  REQUIRE_FALSE(line.empty());
  return line;
}

TEST_CASE_METHOD(Desktop, "the histogram shows the chosen tensor on the side of its sign", "[gui]") {
  Trainer trainer("100% %s%n ##run", "up %s%n##1");
  trainer.steps(3);
  trainer.close();

  const Picture up = screenshot({"--tensor", "up %s%n##1"});
  CHECK(up.find(color::kBlue, kHistogram).size() > kSolid);
  CHECK(up.find(color::kViolet, kHistogram).size() < kSolid);
  const Picture down = screenshot({"--tensor", "down"});
  CHECK(down.find(color::kBlue, kHistogram).size() < kSolid);
  CHECK(down.find(color::kViolet, kHistogram).size() > kSolid);
}

TEST_CASE_METHOD(Desktop, "a one-step spike stays visible with more steps than pixels", "[gui]") {
  Trainer trainer("spike");
  trainer.steps(1501);
  trainer.step(100);
  trainer.steps(498);
  trainer.close();

  const Picture picture = screenshot();
  const std::vector<Point> norm = picture.find(color::kTeal, kPlots);
  REQUIRE_FALSE(norm.empty());
  const Point peak = norm.front();
  CHECK(norm.back().y - peak.y > 50);
  const auto [left, right] = std::ranges::minmax(norm, {}, &Point::x);
  CHECK(std::abs(peak.x - std::lerp(left.x, right.x, 0.75)) < 20);
}

TEST_CASE_METHOD(Desktop, "only a run with a non-finite step is marked as damaged", "[gui]") {
  for (const bool damaged : {false, true}) {
    Trainer trainer(damaged ? "damaged" : "healthy");
    trainer.steps(10);
    trainer.step(damaged ? NAN : 1);
    trainer.steps(10);
    trainer.close();
  }
  const Picture healthy = screenshot({"--run", "healthy"});
  CHECK(healthy.find(color::kCritical, kPlots).empty());
  CHECK(healthy.find(color::kGood, kPlots).size() > kSolid);
  CHECK(screenshot({"--run", "damaged"}).find(color::kCritical, kPlots).size() > 200);
}

TEST_CASE_METHOD(Desktop, "with no run the dashboard shows advice and leaves no file behind", "[gui]") {
  const auto folder = sandbox_.root() / "empty";
  std::filesystem::create_directory(folder);
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder);
  const Picture picture = screenshot();
  std::filesystem::current_path(before);

  CHECK(picture.width == 1280);
  CHECK(picture.height == 720);
  CHECK(picture.find(color::kTeal, {0.1, 0.2, 0.9, 0.8}).size() > 100);
  CHECK(std::filesystem::is_empty(folder));
}

TEST_CASE_METHOD(Desktop, "a screenshot of something that does not exist is refused by name", "[gui]") {
  Trainer trainer("real");
  trainer.steps(2);
  trainer.close();
  const std::string option = GENERATE("--run", "--step", "--tensor", "--connect");
  const std::string value = option == "--connect" ? (sandbox_.root() / "none.sock").string() : "4711";

  const Outcome outcome = try_screenshot({option, value});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(value));
  CHECK_FALSE(std::filesystem::exists(file_));
}

TEST_CASE_METHOD(Desktop, "the window follows a run, goes to a clicked alert, and resumes", "[gui]") {
  skip_without("xdotool");
  const Process window({"monitor-gui", "--tensor", "up"});
  Trainer trainer("live");
  trainer.steps(10);
  REQUIRE(shows_solid(color::kBlue, kHistogram));

  trainer.step(NAN);
  trainer.steps(10);
  std::vector<Point> alert;
  REQUIRE(eventually([&] { return !(alert = screen_.picture().find(color::kCritical, kAlerts)).empty(); }));
  click(alert.front());
  CHECK(shows_solid(color::kWarning, kHeader));         // paused
  CHECK(shows_solid(color::kBlue, kHistogram, false));  // all NaN

  press("space");
  CHECK(shows_solid(color::kWarning, kHeader, false));
  CHECK(shows_solid(color::kViolet, kHistogram));  // still the alert's tensor, at a healthy step
  press("Up");
  CHECK(shows_solid(color::kBlue, kHistogram));
}

TEST_CASE_METHOD(Desktop, "the window draws nothing while nothing changes", "[gui]") {
  Trainer trainer("idle");
  trainer.steps(3);
  const Process window({"monitor-gui", "--tensor", "up"});
  REQUIRE(shows_solid(color::kBlue, kHistogram));
  CHECK(eventually([&] {
    const std::string before = sleeps_of(window);
    std::this_thread::sleep_for(std::chrono::milliseconds(1200));  // longer than any polling period
    return sleeps_of(window) == before;
  }));
}

TEST_CASE("without a display the dashboard says so and names another way", "[gui]") {
  const Sandbox sandbox;
  ::unsetenv("DISPLAY");
  ::setenv("WAYLAND_DISPLAY", (sandbox.root() / "none").c_str(), 1);
  const Outcome outcome = run({"monitor-gui"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("no display") && ContainsSubstring("monitorctl"));
}

TEST_CASE("a size that is not one is refused by name", "[gui]") {
  const std::string size = GENERATE("1280", "1280x", "0x0", "1280x720x2", "99999x720");
  const Outcome outcome = run({"monitor-gui", "--size", size});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(size));
}

}  // namespace
}  // namespace monitor::test
