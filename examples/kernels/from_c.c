/* Scans FP8 bytes through libmonitor.so. */
#include <monitor/kernels.h>
#include <stdio.h>
#include <stdlib.h>

static void check(monitor_result result) {
  if (result == MONITOR_OK) return;
  fprintf(stderr, "%s\n", monitor_last_error());
  exit(1);
}

int main(void) {
  const uint8_t bytes[] = {0x78, 0x7E, 0x7F};
  const int64_t shape[] = {3};
  const monitor_view tensor = {.data = bytes, .dtype = MONITOR_FLOAT8_E4M3, .rank = 1, .shape = shape};

  monitor_scan_plan* plan = nullptr;
  monitor_scan_sizes sizes;
  check(monitor_scan_plan_create(&tensor, 1, tensor.device, &plan));
  check(monitor_scan_plan_sizes(plan, &sizes));
  void* output = malloc(sizes.output_bytes);
  check(monitor_scan(plan, output, sizes.output_bytes, nullptr));

  monitor_tensor_scan result;
  monitor_scan_figures figures;
  check(monitor_scan_read_tensor(output, sizes.output_bytes, 1, 0, &result));
  check(monitor_scan_get_figures(&result, 1, &figures));
  printf("from %g to %g, and %lu NaN\n", figures.min, figures.max, figures.nan_count);

  free(output);
  monitor_scan_plan_destroy(plan);
  return 0;
}
