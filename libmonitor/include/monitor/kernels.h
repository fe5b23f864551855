/* The kernel library's C API: checks, reductions and the scan, on the host and on CUDA devices.
 *
 * A call with a bad argument returns MONITOR_ERROR_ARGUMENT before it writes anything, and
 * monitor_last_error() names the cause. None needs a run or the daemon. */
#ifndef MONITOR_KERNELS_H
#define MONITOR_KERNELS_H

#include <monitor/kernels/checks.h>
#include <monitor/kernels/reductions.h>
#include <monitor/kernels/scan.h>
#include <monitor/kernels/view.h>

#endif
