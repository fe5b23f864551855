cmake_minimum_required(VERSION 4.4)
project(monitor VERSION 0.1.0 LANGUAGES C CXX)

option(MONITOR_CUDA "Scan CUDA tensors" ON)
option(MONITOR_GUI "Build the dashboard" ON)
option(MONITOR_PYTHON "Build the Python package" ON)
option(MONITOR_TESTS "Build the tests, examples and benchmarks" ON)
set(MONITOR_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

# SQLiteCpp's package sets this too late for a first configuration, and the second would rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)

include(cmake/targets.cmake)
if(MONITOR_CUDA)
  include(cmake/cuda.cmake)
endif()
include(cmake/dependencies.cmake)

add_subdirectory(kernels)
add_subdirectory(libmonitor)
# From here on a target's files are compiled in batches, which halves their time. So the private names of
# those files must not clash.
set(CMAKE_UNITY_BUILD ON)
add_subdirectory(daemon)
add_subdirectory(cli)
if(MONITOR_GUI)
  add_subdirectory(gui)
endif()
if(MONITOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  set(CMAKE_UNITY_BUILD OFF) # what is timed or copied by users
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
include(cmake/install.cmake)
