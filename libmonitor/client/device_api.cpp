// The C API of device memory and streams.
#include <monitor/device.h>

#include <new>

#include "kernels/core/device_error.hpp"
#include "libmonitor/client/boundary.hpp"
#if MONITOR_WITH_CUDA
#include "kernels/cuda/device.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/scanner.hpp"
#endif

namespace {

using namespace monitor::client;

constexpr std::align_val_t kAlignment{256};

}  // namespace

#if MONITOR_WITH_CUDA

namespace cuda = monitor::kernels::cuda;

struct monitor_marker {
  int device;
  cuda::Event event;  // none in a capture
};

namespace {

template <typename Work>
monitor_result on_gpu(int device, Work work) {
  return guarded([&] {
    const cuda::DeviceScope scope(device);
    work();
  });
}

cuda::Event record(void* stream) {
  cuda::Event event = cuda::make_event();
  cuda::check(cudaEventRecord(event.get(), static_cast<cudaStream_t>(stream)), "cannot record an event");
  return event;
}

monitor_result allocate_on_gpu(int device, size_t bytes, void** data) {
  return on_gpu(device, [&] { *data = cuda::allocate_device(bytes).release(); });
}

monitor_result free_on_gpu(int device, void* data) {
  return on_gpu(device, [&] { cuda::check(cudaFree(data), "cannot free GPU memory"); });
}

}  // namespace

monitor_result monitor_stream_read(int32_t device, void* stream, const void* from, size_t bytes,
                                   void* to_host) {
  return on_gpu(device, [&] {
    auto* const queue = static_cast<cudaStream_t>(stream);
    if (cuda::is_capturing(queue))
      bad_argument("the host cannot wait for a result while a graph is being captured");
    if (bytes > 0)
      cuda::check(cudaMemcpyAsync(to_host, from, bytes, cudaMemcpyDeviceToHost, queue),
                  "cannot copy from the GPU");
    cuda::check(cudaStreamSynchronize(queue), "the GPU failed");
  });
}

monitor_result monitor_stream_follow(int32_t device, void* stream, void* other) {
  return on_gpu(device, [&] {
    cuda::check(cudaStreamWaitEvent(static_cast<cudaStream_t>(stream), record(other).get()),
                "cannot use the stream");
  });
}

monitor_result monitor_marker_create(int32_t device, void* stream, monitor_marker** marker) {
  return on_gpu(device, [&] {
    required(marker, "the place for the marker") = nullptr;
    *marker = new monitor_marker{
        device, cuda::is_capturing(static_cast<cudaStream_t>(stream)) ? nullptr : record(stream)};
  });
}

monitor_result monitor_marker_passed(const monitor_marker* marker, int32_t wait, int32_t* passed) {
  return guarded([&] {
    required(passed, "the place for the answer") = 0;
    if (!required(marker, "the marker").event) return;
    const cuda::DeviceScope scope(marker->device);
    const cudaError_t state = (wait != 0 ? cudaEventSynchronize : cudaEventQuery)(marker->event.get());
    if (state == cudaErrorNotReady) return;
    cuda::check(state, "the GPU failed");
    *passed = 1;
  });
}

void monitor_marker_destroy(monitor_marker* marker) {
  const std::unique_ptr<monitor_marker> owned(marker);
  // With no device current, the runtime would make a context on device 0.
  if (owned) on_gpu(owned->device, [&] { owned->event.reset(); });
}

#else

namespace {

monitor_result no_cuda() {
  return guarded([] { throw monitor::kernels::DeviceError("this libmonitor was built without CUDA"); });
}

monitor_result allocate_on_gpu(int, size_t, void**) { return no_cuda(); }
monitor_result free_on_gpu(int, void*) { return no_cuda(); }

}  // namespace

monitor_result monitor_stream_read(int32_t, void*, const void*, size_t, void*) { return no_cuda(); }
monitor_result monitor_stream_follow(int32_t, void*, void*) { return no_cuda(); }
monitor_result monitor_marker_create(int32_t, void*, monitor_marker**) { return no_cuda(); }
monitor_result monitor_marker_passed(const monitor_marker*, int32_t, int32_t*) { return no_cuda(); }
void monitor_marker_destroy(monitor_marker*) {}

#endif

monitor_result monitor_device_alloc(monitor_device device, size_t bytes, void** data) {
  const monitor_result result = guarded([&] {
    required(data, "the place for the address") = nullptr;
    if (device_of(device, {"the device"}) == monitor::kernels::kHost)
      *data = ::operator new(bytes, kAlignment);
  });
  return result == MONITOR_OK && device.type == MONITOR_CUDA ? allocate_on_gpu(device.index, bytes, data)
                                                             : result;
}

monitor_result monitor_device_free(monitor_device device, void* data) {
  if (device.type != MONITOR_HOST) return free_on_gpu(device.index, data);
  ::operator delete(data, kAlignment);
  return MONITOR_OK;
}
