/* libmonitor: hands each step's tensors to the monitor and gives the trainer a verdict on them.
 *
 * Zero is the default of every field. One thread uses a run at a time. No function exits or aborts, and
 * none fails because of what the daemon does. */
#ifndef MONITOR_MONITOR_H
#define MONITOR_MONITOR_H

#include <stddef.h>
#include <stdint.h>

#include <monitor/scaler.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MONITOR_API __attribute__((visibility("default")))

#define MONITOR_MAX_RANK 8
#define MONITOR_MAX_TENSORS 65536 /* in a step */
#define MONITOR_MAX_SCALARS 64    /* in a step */
#define MONITOR_MAX_NAME_BYTES 1023
#define MONITOR_MAX_ERROR_BYTES 16384
#define MONITOR_MAX_WORLD_SIZE 65536
#define MONITOR_REDUCE_COUNT 5 /* doubles that the ranks add up for one verdict */

typedef enum monitor_result {
  MONITOR_OK = 0,
  MONITOR_ERROR_ARGUMENT = 1,
  MONITOR_ERROR_CONFIG = 2,
  MONITOR_ERROR_CUDA = 3,
  MONITOR_ERROR_SYSTEM = 4,
  MONITOR_ERROR_UNSTORED = 5, /* the run is closed, but the daemon has not stored all its steps */
  MONITOR_ERROR_REDUCE = 6    /* the step is recorded, but its verdict covers only this rank */
} monitor_result;

typedef enum monitor_dtype {
  MONITOR_FLOAT32 = 0,
  MONITOR_FLOAT16 = 1,
  MONITOR_BFLOAT16 = 2,
  MONITOR_FLOAT64 = 3,
  MONITOR_FLOAT8_E4M3 = 4, /* with no infinity: PyTorch's float8_e4m3fn */
  MONITOR_FLOAT8_E5M2 = 5
} monitor_dtype;

typedef enum monitor_device_type { MONITOR_HOST = 0, MONITOR_CUDA = 1 } monitor_device_type;

/* Only gradients are unscaled and enter the verdict. */
typedef enum monitor_kind {
  MONITOR_GRADIENT = 0,
  MONITOR_WEIGHT = 1,
  MONITOR_ACTIVATION = 2,
  MONITOR_OPTIMIZER_STATE = 3,
  /* This rank's own gradient, before the all-reduce. It is unscaled too, and stays out of the verdict. */
  MONITOR_LOCAL_GRADIENT = 4
} monitor_kind;

/* Of the ranks that hold the same values, one must be their owner, so that they count once. */
typedef enum monitor_role {
  MONITOR_ROLE_AUTO = 0, /* a rank owns its shards, and rank 0 owns the whole tensors */
  MONITOR_ROLE_OWNER = 1,
  MONITOR_ROLE_REPLICA = 2 /* checked and compared with the owner's, and left out of the job's norm */
} monitor_role;

/* Which process scans. The figures are the same bits either way. */
typedef enum monitor_placement {
  MONITOR_PLACEMENT_CONFIGURED = 0, /* scan.placement of the config */
  MONITOR_PLACEMENT_AUTO = 1,
  MONITOR_PLACEMENT_DAEMON = 2,
  MONITOR_PLACEMENT_IN_PROCESS = 3
} monitor_placement;

/* How a run ended. One whose process ends without saying is recorded as vanished. */
typedef enum monitor_ending {
  MONITOR_ENDING_FINISHED = 0,
  MONITOR_ENDING_INTERRUPTED = 1,
  MONITOR_ENDING_EXCEPTION = 2
} monitor_ending;

typedef struct monitor_run monitor_run;

typedef struct monitor_run_options {
  size_t size; /* sizeof(monitor_run_options) */
  const char* name;
  const char* directory; /* of the history; default: MONITOR_DIR */
  const char* config;    /* a YAML file; default: MONITOR_CONFIG */
  int32_t placement;     /* a monitor_placement */
  /* Set when the trainer never reads a verdict. Its steps then cost nothing under MONITOR_DISABLE, and an
   * unusable GPU ends the watching with one message instead of an error. */
  int32_t watch_only;
  uint32_t close_timeout_ms; /* default: 10,000 */
  /* Which part of which job this is. Ranks with the same name, job and attempt are one run. What is left at
   * zero is taken from torchrun, Slurm or mpirun; a world_size of 1 makes a run of its own. */
  const char* job;
  int32_t attempt;
  int32_t rank;
  int32_t world_size;
} monitor_run_options;

typedef struct monitor_device {
  int32_t type;  /* a monitor_device_type */
  int32_t index; /* as for cudaSetDevice */
} monitor_device;

typedef struct monitor_tensor {
  const char* name;
  const void* data; /* the first element, anywhere in an allocation; NULL for a missing gradient */
  monitor_device device;
  int32_t dtype; /* a monitor_dtype */
  int32_t kind;  /* a monitor_kind */
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;      /* in elements; NULL for row-major */
  const int64_t* global_shape; /* of the tensor that this is a shard of; NULL for a whole one */
  const int64_t* shard_offset; /* the shard's first coordinates in it */
  int32_t role;                /* a monitor_role */
} monitor_tensor;

typedef enum monitor_value_type {
  MONITOR_VALUE_NONE = 0,
  MONITOR_VALUE_NUMBER = 1,
  MONITOR_VALUE_FLOAT32_AT = 2, /* read in stream order from the memory of the tensors' device */
  MONITOR_VALUE_FLOAT64_AT = 3
} monitor_value_type;

typedef struct monitor_value {
  int32_t type; /* a monitor_value_type */
  double number;
  const void* address;
} monitor_value;

typedef struct monitor_scalar {
  const char* name;
  monitor_value value;
} monitor_scalar;

typedef struct monitor_verdict {
  int64_t step;
  uint64_t non_finite_count;
  double grad_norm; /* unscaled; NaN when an element is not finite or there is no gradient */
  float found_inf;  /* 1 when the step should be skipped, for an overflow or a spike, else 0 */
  float loss_scale; /* in force at this step; 1 without scaling */
  /* To unscale the gradients and clip them to max_norm at once, divide by the first or multiply by the
   * second. */
  float grad_scale;
  float grad_factor;
} monitor_verdict;

/* Replaces each of `count` doubles in the memory of the step's device by its sum over the ranks, in the order
 * of `stream`, as ncclAllReduce does. Called once, within monitor_step(). Returns 0 on success. */
typedef int (*monitor_reduce)(void* context, double* values, size_t count, void* stream);

/* The tensors of a step share one device, which also holds `scaler`, `verdict` and the values' addresses. */
typedef struct monitor_step_info {
  size_t size; /* sizeof(monitor_step_info) */
  const monitor_tensor* tensors;
  size_t tensor_count;
  void* stream;             /* a cudaStream_t */
  const int64_t* step;      /* the trainer's own number; default: one more than the last, from 0 */
  monitor_value loss;       /* unscaled, unless `loss_is_scaled` */
  monitor_value loss_scale; /* for a trainer with a scaler of its own */
  monitor_scaler* scaler;   /* or ours: gives the scale, and monitor_update_scaler() must follow */
  const monitor_scalar* scalars;
  size_t scalar_count;
  monitor_verdict* verdict; /* where to write it, in stream order */
  double max_norm;          /* what the verdict clips the unscaled norm to; default: no clipping */
  int32_t loss_is_scaled;   /* the device divides the loss by the scale before it is stored */
  int32_t loss_inferred;    /* labels a loss that the user did not name as such */
  /* The trainer's own scaler skips exactly the steps with a non-finite gradient. Without this or `scaler`,
   * whether a step was skipped is stored as unknown. */
  int32_t skips_overflow;
  /* With this on every rank, the verdict and the scaler follow the whole job's gradients. */
  monitor_reduce reduce;
  void* reduce_context;
  double* reduce_values; /* room for MONITOR_REDUCE_COUNT of them; default: the library's own */
} monitor_step_info;

typedef enum monitor_severity {
  MONITOR_INFO = 0,
  MONITOR_WARNING = 1,
  MONITOR_CRITICAL = 2
} monitor_severity;

/* Its texts are valid until the callback returns. Later releases may add fields at its end. */
typedef struct monitor_alert {
  int64_t step;
  int32_t severity; /* a monitor_severity */
  const char* rule;
  const char* tensor; /* the worst one, or NULL */
  double value;
  const char* message;
  int32_t rank; /* of a job, where one is to blame, or -1 */
} monitor_alert;

typedef void (*monitor_alert_callback)(const monitor_alert* alert, void* user);

/* Opens a run and starts the daemon when none is running. Without a daemon the run still gives verdicts, and
 * its last steps are stored when one appears. */
MONITOR_API monitor_result monitor_open(const monitor_run_options* options, monitor_run** run);

/* The id that monitorctl shows. Valid until the run is closed. */
MONITOR_API const char* monitor_run_id(const monitor_run* run);

/* Scans the tensors as they stand at this point of the stream; work queued on it afterwards may overwrite
 * them. Does not synchronise. Host tensors are scanned by the time it returns. */
MONITOR_API monitor_result monitor_step(monitor_run* run, const monitor_step_info* step);

/* Advances the last step's scaler from its verdict, on its stream, and logs the decision. Does not
 * synchronise. */
MONITOR_API monitor_result monitor_update_scaler(monitor_run* run);

/* Copies the last step's verdict to the host. Waits until the stream has passed that step. */
MONITOR_API monitor_result monitor_wait_verdict(monitor_run* run, monitor_verdict* verdict);

/* Has each alert passed to `callback`, or to nobody when that is NULL. It runs on the trainer's own thread,
 * as the last thing that monitor_step(), monitor_deliver_alerts() and monitor_close() do, so it may save a
 * checkpoint. It must return, and cannot step or close the run. An alert arrives about 0.1 s after the device
 * has passed its step. */
MONITOR_API monitor_result monitor_set_alert_callback(monitor_run* run, monitor_alert_callback callback,
                                                      void* user);

/* Runs the callback for the alerts that have arrived, and waits for none. Once a step has been captured in a
 * graph, monitor_step() leaves that to this call. */
MONITOR_API monitor_result monitor_deliver_alerts(monitor_run* run);

/* Optional, so that memory which a step has named comes back as soon as it is freed: waits for the queued
 * steps, then has the daemon unmap the allocation or reservation that holds `data`. */
MONITOR_API monitor_result monitor_release(monitor_run* run, const void* data);

/* Zeroed, page-aligned host memory that the daemon can scan. A forked child shares it. */
MONITOR_API monitor_result monitor_host_alloc(size_t bytes, void** data);
MONITOR_API monitor_result monitor_host_free(void* data);

/* Says how the run ends: call it before monitor_close(), which otherwise records it as finished. `ending` is
 * a monitor_ending. `error` is NULL or any text, such as a traceback; its last MONITOR_MAX_ERROR_BYTES are
 * kept. */
MONITOR_API monitor_result monitor_set_ending(monitor_run* run, int32_t ending, const char* error);

/* Waits until every step is stored, and frees the run whatever the result. It gives up on a GPU that finishes
 * no step, and on a daemon that does not answer, within close_timeout_ms. */
MONITOR_API monitor_result monitor_close(monitor_run* run);

/* In place of monitor_close(), for a process that is exiting with a status that the caller cannot see. Waits
 * for the GPU now, and closes the run in exit(), where a status other than 0 is recorded as an exception. No
 * callback runs, a failure is then a line on standard error, and after _exit() the run counts as finished. */
MONITOR_API monitor_result monitor_close_at_exit(monitor_run* run);

/* What went wrong in this thread's last failed call. */
MONITOR_API const char* monitor_last_error(void);

MONITOR_API const char* monitor_version(void);

#ifdef __cplusplus
}
#endif

#endif
