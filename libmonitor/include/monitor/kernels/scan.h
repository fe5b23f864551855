/* The full scan: every figure and the histogram of each tensor of a list, in one pass. Plan once, scan as
 * often as the values change, and read each tensor's result from the output. */
#ifndef MONITOR_KERNELS_SCAN_H
#define MONITOR_KERNELS_SCAN_H

#include <monitor/kernels/view.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MONITOR_SCAN_BINS 4096
#define MONITOR_NO_INDEX UINT64_MAX

/* Keeps the tensors' addresses and layouts, and owns no device memory. One thread uses it at a time. */
typedef struct monitor_scan_plan monitor_scan_plan;

typedef struct monitor_scan_sizes {
  size_t scratch_bytes; /* 0 on the host */
  size_t output_bytes;  /* with room for every histogram, whatever the values */
  size_t
      least_output_bytes; /* with room for none; a size in between loses whole histograms when it is full */
} monitor_scan_sizes;

/* What a scan found in one tensor, in a form that merges. It holds no pointer, so it can be sent to another
 * process that has the same version of the library. */
typedef struct monitor_tensor_scan {
  uint64_t partial[19];
  int32_t has_histogram;
  uint32_t bin_count;
  uint64_t bins[MONITOR_SCAN_BINS];
} monitor_tensor_scan;

typedef struct monitor_scan_totals {
  uint64_t non_finite_count;
  uint64_t first_bad_tensor; /* the first with a non-finite element, or MONITOR_NO_INDEX */
  double l2_norm;            /* of all finite elements */
} monitor_scan_totals;

/* A figure that does not exist is NaN, and such an index MONITOR_NO_INDEX. */
typedef struct monitor_scan_figures {
  uint64_t count, nan_count, pos_inf_count, neg_inf_count, zero_count, subnormal_count;
  uint64_t first_non_finite;
  /* The rest covers the finite elements. */
  uint64_t argmin, argmax, abs_argmax;
  double min, max, abs_max;
  double mean, variance, std, skewness, kurtosis; /* population forms, excess kurtosis */
  double l1_norm, l2_norm;
} monitor_scan_figures;

/* Of the finite non-zero elements. Bin i lies between edges i and i + 1, and includes the one nearer zero. */
typedef struct monitor_histogram {
  size_t bin_count;
  double edges[MONITOR_SCAN_BINS + 1];
  uint64_t counts[MONITOR_SCAN_BINS];
} monitor_histogram;

/* The true quantile lies from `low` to `high`. All are NaN where no element is finite. */
typedef struct monitor_quantile {
  double value, low, high;
} monitor_quantile;

/* The tensors all lie on `device`. */
MONITOR_API monitor_result monitor_scan_plan_create(const monitor_view* tensors, size_t count,
                                                    monitor_device device, monitor_scan_plan** plan);
MONITOR_API monitor_result monitor_scan_plan_sizes(const monitor_scan_plan* plan, monitor_scan_sizes* sizes);
/* Queued scans do not need the plan. */
MONITOR_API void monitor_scan_plan_destroy(monitor_scan_plan* plan);

/* `output` is aligned to 8 bytes, and lies on the tensors' device or in pinned host memory. */
MONITOR_API monitor_result monitor_scan(monitor_scan_plan* plan, void* output, size_t output_bytes,
                                        const monitor_context* context);

/* The two halves of monitor_scan(). Scratch memory that nothing else writes stays prepared, and each further
 * scan is then a single launch. */
MONITOR_API monitor_result monitor_scan_prepare(monitor_scan_plan* plan, const monitor_context* context);
MONITOR_API monitor_result monitor_scan_prepared(monitor_scan_plan* plan, void* output, size_t output_bytes,
                                                 const monitor_context* context);

/* These read the output of a finished scan of `count` tensors, in host memory. */
MONITOR_API monitor_result monitor_scan_read_totals(const void* output, size_t output_bytes,
                                                    monitor_scan_totals* totals);
MONITOR_API monitor_result monitor_scan_read_tensor(const void* output, size_t output_bytes, size_t count,
                                                    size_t tensor, monitor_tensor_scan* result);

/* Gives a shard's result the indices of the whole tensor, in which it begins at `offset`. */
MONITOR_API monitor_result monitor_scan_place(monitor_tensor_scan* shard, int32_t rank, const int64_t* shape,
                                              const int64_t* offset, const int64_t* global_shape);
/* Adds a disjoint part to `sum`. */
MONITOR_API monitor_result monitor_scan_merge(monitor_tensor_scan* sum, const monitor_tensor_scan* part);

/* These describe the stored values divided by `scale`. A quantile is of the finite elements, zeros included,
 * for a `fraction` from 0 to 1. The last two refuse a result that has no histogram. */
MONITOR_API monitor_result monitor_scan_get_figures(const monitor_tensor_scan* result, double scale,
                                                    monitor_scan_figures* figures);
MONITOR_API monitor_result monitor_scan_get_histogram(const monitor_tensor_scan* result, double scale,
                                                      monitor_histogram* histogram);
MONITOR_API monitor_result monitor_scan_get_quantile(const monitor_tensor_scan* result, double fraction,
                                                     double scale, monitor_quantile* quantile);

#ifdef __cplusplus
}
#endif

#endif
