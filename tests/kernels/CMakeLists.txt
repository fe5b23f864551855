monitor_test(kernels_test
             SOURCES batch.cpp core_test.cpp cpu_scan_test.cpp reference.cpp scan_check.cpp
                     scan_layout_test.cpp scan_numbers_test.cpp
             LINK monitor_cpu)
if(MONITOR_CUDA)
  target_sources(kernels_test PRIVATE gpu_backend.cpp)
  target_link_libraries(kernels_test PRIVATE monitor_cuda CUDA::cudart_static)
else()
  target_sources(kernels_test PRIVATE no_gpu.cpp)
endif()
