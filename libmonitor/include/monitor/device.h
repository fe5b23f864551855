/* What a language binding needs of a device, so that it needs no CUDA runtime of its own.
 *
 * A stream is a cudaStream_t. Each call leaves the current device as it was. */
#ifndef MONITOR_DEVICE_H
#define MONITOR_DEVICE_H

#include <monitor/monitor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* On the host or a GPU, aligned to 256 bytes. Freeing waits for all of the GPU's work. */
MONITOR_API monitor_result monitor_device_alloc(monitor_device device, size_t bytes, void** data);
MONITOR_API monitor_result monitor_device_free(monitor_device device, void* data);

/* The rest take a CUDA device's index. */

/* Waits until the stream has passed this point, and then gives the bytes, of which there may be none. */
MONITOR_API monitor_result monitor_stream_read(int32_t device, void* stream, const void* from, size_t bytes,
                                               void* to_host);

/* What is queued on `stream` from now on comes after what is already queued on `other`. Does not wait. */
MONITOR_API monitor_result monitor_stream_follow(int32_t device, void* stream, void* other);

/* A point in a stream. One set during a graph capture is never passed, since the graph may run at any time,
 * and waiting for it returns at once. */
typedef struct monitor_marker monitor_marker;

MONITOR_API monitor_result monitor_marker_create(int32_t device, void* stream, monitor_marker** marker);
MONITOR_API monitor_result monitor_marker_passed(const monitor_marker* marker, int32_t wait, int32_t* passed);
MONITOR_API void monitor_marker_destroy(monitor_marker* marker);

#ifdef __cplusplus
}
#endif

#endif
