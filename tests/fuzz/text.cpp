// What people write: configs and queries.
#include "daemon/config/config.hpp"
#include "libmonitor/query/json.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace monitor::fuzz {
namespace {

// The loader opens what the keys that end in _file name. Escapes and UTF-16 could spell those and their
// paths.
bool may_leave_its_folder(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.contains(part); };
  return has("\\") || has({"\0", 1}) || (has("_file") && (has("/") || has("..")));
}

// It is only parsed: nothing here can reach a receiver.
bool run_config(std::string_view input) {
  static const auto origin = Daemon::sandbox().write("url", "https://example.invalid/hook");
  if (may_leave_its_folder(input)) return false;
  daemon::Config config;
  try {
    config = daemon::parse_config(std::string(input), origin);
  } catch (const daemon::BadConfig& error) {
    expect(std::string_view(error.what()).starts_with(origin.string() + ":"), "an error names the file");
    return false;
  }
  expect(query::to_json(config.rules).size() < 16 << 20, "aliases do not make a config huge");
  if (may_leave_its_folder(config.text)) return true;
  const daemon::Config stored = daemon::parse_config(config.text, origin);
  expect(stored.notify.receivers.empty(), "no receiver is stored");
  expect(stored.rules.size() == config.rules.size(), "the stored text gives the same rules");
  static const model::StepRecord record = sample_record(kOverflowStep);
  daemon::Judge(config.rules).step(record, summarize(record, {}));
  return true;
}

std::vector<std::string> configs() {
  return {R"(profile: [float16, fine-tuning]
scan: {placement: in_process}
history:
  detail_mb: 1_000
)",
          R"(x-base: &base {tensors: ["fc.*", w], except: frozen, kind: gradient, severity: critical}
alerts:
  - <<: *base
    name: a
    metric: l2_norm
    above: 1e3
    for_steps: 3
    advice: >
      Lower it.
  - {<<: [*base], name: b, metric: rms, relative: true, deviations: 4, window: 32, hold: yes, unless: a}
  - {name: norm-spike, enabled: false}
)",
          R"(alerts:
  - {name: c, metric: scalar.lr, below: 0.5, patience: 2, warmup_steps: 0, cooldown_steps: 5, optional: true,
     recover_steps: 1, after_healthy_steps: 0, report_recovery: true, share_of_first: 0.1}
)",
          R"(x-url: &url https://example.invalid/hook
notify:
  prometheus: 9400
  receivers:
    - {webhook: *url, format: slack, severity: info, timeout_s: 3, retry_for_s: 9}
    - command: [./tell, "it's"]
)",
          "notify:\n  receivers:\n  - {webhook_file: url, ca_file: url}\n"};
}

bool run_query(std::string_view input) {
  Daemon::sandbox();  // first, so that it outlives the daemon
  static std::optional<Daemon> daemon;
  if (!daemon) daemon.emplace();
  const daemon::Request request = request_in(input);
  const int status = daemon->ask(request);
  expect(status != 500, "no request to a sound history is the daemon's failure");
  if (status == 200 && request.method == "POST") daemon.reset();
  return status == 200;
}

std::vector<std::string> queries() {
  std::vector<std::string> seeds{"GET /v1/status",
                                 "GET /v1/runs",
                                 "GET /v1/files",
                                 "GET /v1/run\nrun=job@1",
                                 "GET /v1/rules\nrun=file:00000000000000b0",
                                 "GET /v1/config\nfile=",
                                 "GET /v1/batch\nfile=00000000000000b1\nafter=20\nskip=1\nbytes=9000",
                                 "GET /v1/tensors\nrun=gpt\nstep=20\nname=w\nattempt=0",
                                 "GET /v1/explain\nrun=gpt\nstep=7\nattempt=0",
                                 "GET /v1/grid\nrun=gpt\nfrom=-5\nto=9\nname=w\npacked=1",
                                 "GET /v1/series\nrun=gpt\nfrom=3\nto=300\nbuckets=4096",
                                 "GET /v1/ranks\nrun=job\nfrom=3\nto=300\nbuckets=2",
                                 "POST /v1/stop"};
  for (const char* run : {"gpt", "job"}) std::ranges::copy(requests_about(run), std::back_inserter(seeds));
  return seeds;
}

}  // namespace

const Target kConfig{configs, run_config};
const Target kQuery{queries, run_query};

}  // namespace monitor::fuzz
