// The C API of runs.
#include <cstdlib>

#include "kernels/core/formatted.hpp"
#include "libmonitor/client/boundary.hpp"
#include "libmonitor/client/error.hpp"
#include "libmonitor/client/host_memory.hpp"
#include "libmonitor/client/run.hpp"

struct monitor_run : monitor::client::Run {
  using Run::Run;
};

namespace {

using monitor::client::bad_argument;
using monitor::client::guarded;
using monitor::client::required;
using monitor::client::sized;

monitor_run& usable(monitor_run* run) {
  if (!required(run, "the run").belongs_to_this_process())
    bad_argument("a forked child cannot use its parent's run");
  return *run;
}

void close_with_status(int status, void* open_run) {
  auto* run = static_cast<monitor_run*>(open_run);
  if (const int seen = status & 0xFF; seen != 0) {  // as the parent gets it
    monitor_set_ending(run, MONITOR_ENDING_EXCEPTION,
                       monitor::formatted("the process exited with status {}", seen).c_str());
  }
  if (monitor_close(run) != MONITOR_OK) monitor::client::say(monitor_last_error());
}

}  // namespace

monitor_result monitor_open(const monitor_run_options* options, monitor_run** run) {
  return guarded([&] {
    required(run, "the place for the run") = nullptr;
    *run = new monitor_run(sized(options, "monitor_run_options"));
  });
}

const char* monitor_run_id(const monitor_run* run) { return run != nullptr ? run->id().c_str() : ""; }

monitor_result monitor_step(monitor_run* run, const monitor_step_info* step) {
  return guarded([&] {
    usable(run).refuse_within_callback();
    run->step(sized(step, "monitor_step_info"));
    if (!run->is_captured()) run->deliver_alerts();  // a checkpoint would break a capture
  });
}

monitor_result monitor_set_alert_callback(monitor_run* run, monitor_alert_callback callback, void* user) {
  return guarded([&] { usable(run).set_alert_callback(callback, user); });
}

monitor_result monitor_deliver_alerts(monitor_run* run) {
  return guarded([&] {
    usable(run).refuse_within_callback();
    run->deliver_alerts();
  });
}

monitor_result monitor_update_scaler(monitor_run* run) {
  return guarded([&] { usable(run).update_scaler(); });
}

monitor_result monitor_wait_verdict(monitor_run* run, monitor_verdict* verdict) {
  return guarded([&] { required(verdict, "the place for the verdict") = usable(run).wait_verdict(); });
}

monitor_result monitor_release(monitor_run* run, const void* data) {
  return guarded([&] { usable(run).release(data); });
}

monitor_result monitor_host_alloc(size_t bytes, void** data) {
  return guarded([&] {
    required(data, "the place for the address") = nullptr;
    *data = monitor::client::allocate_host(bytes);
  });
}

monitor_result monitor_host_free(void* data) {
  return guarded([&] { monitor::client::free_host(data); });
}

monitor_result monitor_set_ending(monitor_run* run, int32_t ending, const char* error) {
  return guarded([&] { usable(run).set_ending(ending, error != nullptr ? error : ""); });
}

monitor_result monitor_close(monitor_run* run) {
  // A forked child has neither the run's threads nor its CUDA context, and the run is not its to end.
  if (run == nullptr || !run->belongs_to_this_process()) return MONITOR_OK;
  return guarded([&] {
    run->refuse_within_callback();
    const std::unique_ptr<monitor_run> owner(run);
    run->close();
    run->deliver_alerts();
  });
}

monitor_result monitor_close_at_exit(monitor_run* run) {
  if (run == nullptr || !run->belongs_to_this_process()) return MONITOR_OK;
  return guarded([&] {
    run->refuse_within_callback();
    run->set_alert_callback(nullptr, nullptr);
    run->end_steps();
    if (::on_exit(close_with_status, run) != 0) close_with_status(0, run);
  });
}

const char* monitor_version(void) { return MONITOR_VERSION_TEXT; }
