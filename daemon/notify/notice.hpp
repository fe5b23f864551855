// An alert on its way to a receiver, and the two ways to get it there.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "daemon/notify/settings.hpp"
#include "libmonitor/model/record.hpp"

namespace monitor::daemon::notify {

struct Notice {
  model::RunInfo run;
  model::Alert alert;
  std::string config;  // the file that names the receivers, or empty for the daemon's own
};

// One line for a person, with control characters spelled out.
std::string line_of(const Notice& notice);
std::string json_of(const Notice& notice);

// Why an attempt failed.
struct Setback {
  std::string cause;
  bool is_refusal = false;  // trying again is unlikely to help
  std::chrono::seconds retry_after{0};
};

// Asked at least once a second during an attempt. True abandons it.
using Abandon = std::function<bool()>;

// Each makes one attempt, and blocks for up to the receiver's timeout.
std::optional<Setback> post(const Receiver& receiver, std::span<const Notice> notices,
                            const Abandon& abandon);
std::optional<Setback> run_command(const Receiver& receiver, const Notice& notice, const std::string& history,
                                   const Abandon& abandon);

// All of a webhook's URL that may be shown.
std::string host_of(const std::string& url);

}  // namespace monitor::daemon::notify
