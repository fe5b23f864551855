monitor_library(
  monitor_worker
  SOURCES chunks.cpp host_device.cpp lane.cpp pool.cpp worker.cpp
  PUBLIC monitor_protocol
  PRIVATE monitor_cpu spdlog::spdlog)
if(MONITOR_CUDA)
  target_sources(monitor_worker PRIVATE cuda_device.cpp)
  target_link_libraries(monitor_worker PRIVATE monitor_cuda)
endif()
