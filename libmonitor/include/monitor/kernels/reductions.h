/* argmax, argmin and statistics along axes, with NumPy's results.
 *
 * An output lies on the input's device, is row-major, and has the input's shape without the reduced axes;
 * axes of length 1 may be added or left out. One that is NULL is not worked out. */
#ifndef MONITOR_KERNELS_REDUCTIONS_H
#define MONITOR_KERNELS_REDUCTIONS_H

#include <monitor/kernels/view.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The axes to reduce. A negative one counts from the last. NULL in place of this struct stands for all. */
typedef struct monitor_axes {
  const int64_t* axes;
  size_t count;
} monitor_axes;

/* Enough for any reduction of this tensor along these axes; often 0, and always on the host. The input's data
 * may be NULL. */
MONITOR_API monitor_result monitor_reduction_scratch_bytes(const monitor_view* input,
                                                           const monitor_axes* axes, size_t* bytes);

/* A NaN wins, and the lowest index wins a tie. Along several axes, an index is row-major among those.
 * `indices` has room for one index of each result, and `values` has the input's dtype. */
MONITOR_API monitor_result monitor_argmax(const monitor_view* input, const monitor_axes* axes,
                                          int64_t* indices, const monitor_mutable_view* values,
                                          const monitor_context* context);
MONITOR_API monitor_result monitor_argmin(const monitor_view* input, const monitor_axes* axes,
                                          int64_t* indices, const monitor_mutable_view* values,
                                          const monitor_context* context);

/* The statistics of one result in a form that merges. It may be copied between devices and processes. */
typedef struct monitor_statistics_partial {
  double opaque[9];
} monitor_statistics_partial;

/* Each figure is float64 or float32. One that does not exist is NaN. */
typedef struct monitor_statistics_outputs {
  size_t size; /* sizeof(monitor_statistics_outputs) */
  const monitor_mutable_view* mean;
  const monitor_mutable_view* variance;
  const monitor_mutable_view* std;
  const monitor_mutable_view* skewness;
  const monitor_mutable_view* kurtosis; /* the excess */
  const monitor_mutable_view* min;
  const monitor_mutable_view* max;
  monitor_statistics_partial* partials; /* with room for one of each result */
  double correction;                    /* taken off the count for the variance and std, as NumPy's ddof */
} monitor_statistics_outputs;

MONITOR_API monitor_result monitor_statistics(const monitor_view* input, const monitor_axes* axes,
                                              const monitor_statistics_outputs* outputs,
                                              const monitor_context* context);

/* The statistics of all shards together. `partials` holds the `result_count` of each shard in turn. */
MONITOR_API monitor_result monitor_merge_statistics(const monitor_statistics_partial* partials,
                                                    size_t shard_count, size_t result_count,
                                                    monitor_device device,
                                                    const monitor_statistics_outputs* outputs,
                                                    const monitor_context* context);

#ifdef __cplusplus
}
#endif

#endif
