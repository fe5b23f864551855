/* What the kernel library's operations take: borrowed tensors, and a context to run with. */
#ifndef MONITOR_KERNELS_VIEW_H
#define MONITOR_KERNELS_VIEW_H

#include <monitor/monitor.h>

/* A tensor that an operation reads. The shape and strides are read during the call only. */
typedef struct monitor_view {
  const void* data; /* the first element, aligned to its size; may be NULL when there is none */
  monitor_device device;
  int32_t dtype; /* a monitor_dtype */
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements, zero and negative too; NULL for row-major */
} monitor_view;

/* A tensor that an operation writes. */
typedef struct monitor_mutable_view {
  void* data;
  monitor_device device;
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;
} monitor_mutable_view;

/* An operation runs where its tensors lie: on a GPU it is queued on `stream` and does not wait, and on the
 * host it is done when it returns. A NULL context stands for the defaults. */
typedef struct monitor_context {
  size_t size;   /* sizeof(monitor_context) */
  void* stream;  /* a cudaStream_t */
  void* scratch; /* on the tensors' device, aligned to 16 bytes, where an operation asks for it */
  size_t scratch_bytes;
  int32_t threads; /* on the host; default: as many as the process may run on, up to 16 */
} monitor_context;

#endif
