// `watch`: asks the daemon twice a second, and takes keys.
#include <cstring>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/screen.hpp"

namespace monitor::cli {
namespace {

constexpr std::chrono::milliseconds kInterval{500};
constexpr double kStepsForPace = 20;
constexpr double kFewestSteps = 16;
constexpr const char* kKeys =
    "q quit   + - zoom   a all steps   n p next, previous run   f follow the newest";

// Containers often name no locale, and their terminals take UTF-8 all the same.
bool takes_utf8() {
  for (const char* variable : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = os::environment(variable);
    if (!locale.empty()) return ::strcasestr(locale.c_str(), "utf") != nullptr;
  }
  return true;
}

class Watcher {
 public:
  Watcher(const query::Client& client, std::string run) : client_(client), wanted_(std::move(run)) {}

  [[nodiscard]] const Sight& sight() const { return sight_; }

  // Of a run with no news, it asks only for its row.
  void refresh(int columns) {
    std::optional<query::RunRow> run;
    if (!wanted_.empty()) {
      run = client_.run(wanted_);
    } else if (const auto runs = readable_runs(); !runs.empty()) {
      run = runs.back();
    }
    if (!run || !sight_.run || run->id != sight_.run->id) sight_ = {};
    if (run) {
      const std::vector<query::Alert> alerts = client_.alerts(run->id, sight_.alerts.size());
      sight_.alerts.append_range(alerts);
      if (!sight_.run || run->steps != sight_.run->steps || fetched_for_ != std::pair(columns, window_))
        fetch_steps(*run, columns);
    }
    sight_.run = run;
    sight_.problem.clear();
  }

  void press(char key) {
    const double all = sight_.run ? static_cast<double>(sight_.run->steps) : 0;
    if (key == '+' || key == '=') window_ = std::max(std::min(window_, all) / 4, kFewestSteps);
    if (key == '-') window_ *= 4;
    if (key == 'a' || (key == '-' && window_ >= all)) window_ = INFINITY;
    if (key == 'f') wanted_.clear();
    if ((key == 'n' || key == 'p') && sight_.run) {
      const std::vector<query::RunRow> runs = readable_runs();
      const std::size_t place = std::ranges::find(runs, sight_.run->id, &query::RunRow::id) - runs.begin();
      if (!runs.empty()) wanted_ = runs[(place + (key == 'n' ? 1 : runs.size() - 1)) % runs.size()].id;
    }
  }

  void note_failure(const std::exception& error) { sight_.problem = error.what(); }

 private:
  [[nodiscard]] std::vector<query::RunRow> readable_runs() const {
    std::vector<query::RunRow> runs = client_.runs();
    std::erase_if(runs, [](const query::RunRow& run) { return run.problem.has_value(); });
    return runs;
  }

  void fetch_steps(const query::RunRow& run, int columns) {
    if (run.attempts.empty() || !run.attempts.back().last_step) return;
    const std::int64_t last = *run.attempts.back().last_step;
    const auto before = [&](double steps) { return plot::to_step(static_cast<double>(last) - steps + 1); };
    sight_.series = client_.series(run.id, {before(window_)},
                                   std::clamp<std::uint64_t>(4 * columns, 2, query::kMaxBuckets));
    sight_.latest =
        client_.steps(run.id, {.range = {before(kStepsForPace), last, run.attempts.back().attempt}});
    sight_.tensors = client_.tensors(run.id, {.histograms = false}).tensors;
    sort_worst_first(sight_.tensors);
    fetched_for_ = {columns, window_};
  }

  const query::Client& client_;
  std::string wanted_;        // empty for the newest run
  double window_ = INFINITY;  // how many of the last steps to plot
  std::pair<int, double> fetched_for_;
  Sight sight_;
};

}  // namespace

void watch_run(const query::Client& client, const Options& options) {
  if (options.json) throw std::runtime_error("watch is for people: `steps` and `alerts` have --json");
  const bool is_terminal = ::isatty(STDOUT_FILENO) != 0 && os::environment("TERM") != "dumb";
  Look look{Terminal::size(), is_terminal && os::environment("NO_COLOR").empty(),
            options.ascii || !takes_utf8()};
  Watcher watcher(client, options.run);
  watcher.refresh(look.size.columns);  // an unknown run is an error now, and a line on the screen later
  if (options.once || !is_terminal) {
    for (const std::string& line : draw(watcher.sight(), look)) std::cout << line << '\n';
    return;
  }
  look.keys = kKeys;
  Terminal terminal;
  for (;;) {
    terminal.show(draw(watcher.sight(), look));
    const char key = Terminal::next_key(kInterval);
    if (key == 'q') return;
    look.size = Terminal::size();
    try {
      watcher.press(key);
      watcher.refresh(look.size.columns);
    } catch (const std::runtime_error& error) {
      watcher.note_failure(error);
    }
  }
}

}  // namespace monitor::cli
