/* A trainer in plain C: one clean step, then one that overflows. */
#include <math.h>
#include <monitor/monitor.h>

monitor_result train_in_c(monitor_verdict verdicts[2], monitor_scaler* scaler) {
  float gradient[2] = {3 * scaler->scale, 4 * scaler->scale};
  const int64_t shape[1] = {2};
  const monitor_tensor tensor = {.name = "w", .data = gradient, .rank = 1, .shape = shape};
  const monitor_run_options options = {.size = sizeof options, .name = "from C"};
  monitor_run* run = nullptr;
  monitor_result result = monitor_open(&options, &run);
  for (int step = 0; step < 2 && result == MONITOR_OK; ++step) {
    const monitor_step_info info = {.size = sizeof info,
                                    .tensors = &tensor,
                                    .tensor_count = 1,
                                    .scaler = scaler,
                                    .verdict = &verdicts[step]};
    result = monitor_step(run, &info);
    if (result == MONITOR_OK) result = monitor_update_scaler(run);
    gradient[1] = INFINITY;
  }
  const monitor_result closed = monitor_close(run);
  return result != MONITOR_OK ? result : closed;
}
