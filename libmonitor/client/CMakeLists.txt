add_library(
  monitor SHARED
  allocations.cpp
  api.cpp
  boundary.cpp
  checks_api.cpp
  description.cpp
  device_api.cpp
  greeting.cpp
  host_backend.cpp
  host_memory.cpp
  kernels_scan.cpp
  lane.cpp
  launcher.cpp
  link.cpp
  reductions_api.cpp
  run.cpp
  sweeper.cpp
  watchdog.cpp)
add_library(monitor::monitor ALIAS monitor)
target_include_directories(monitor INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libmonitor/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(monitor PRIVATE monitor_kernels monitor_protocol)
if(MONITOR_CUDA)
  target_sources(monitor PRIVATE cuda_backend.cpp cuda_memory.cpp step_kernels.cu)
endif()

# It carries its own C++ and CUDA runtimes and shows only the C API, so it cannot clash with the trainer's.
# It cannot be unloaded, since its threads may be running.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(monitor PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed LINKER:-z,nodelete)
if(NOT MONITOR_SANITIZE) # a sanitizer's runtime is in the program, and stands in for parts of C++'s
  target_link_options(monitor PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
endif()
set_target_properties(monitor PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
